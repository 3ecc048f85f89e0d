<?php
// A shop that knows nothing of admit: a session, a form that redirects, and an upload.
declare(strict_types=1);

session_start();
if (isset($_FILES['photo'])) {
    echo 'photo ', sha1_file($_FILES['photo']['tmp_name']);
} elseif ($_SERVER['REQUEST_METHOD'] === 'POST') {
    $_SESSION['cart'][] = $_POST['sku'];
    setcookie('last', $_POST['sku']);
    header("Location: http://{$_SERVER['HTTP_HOST']}/cart", true, 303);
} else {
    echo '<!doctype html>cart ', implode(',', $_SESSION['cart'] ?? []), ' last ', $_COOKIE['last'] ?? 'none';
}
