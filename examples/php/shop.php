<?php

// A shop that takes orders only from admitted visitors, and has admit place them at an even rate.
// Run it with: php -S 127.0.0.1:9000 shop.php

declare(strict_types=1);

require __DIR__ . '/Admit.php';

$data = getenv('SHOP_DATA') ?: __DIR__ . '/data';
is_dir($data) || mkdir($data, 0700);
$admit = new Admit(
    getenv('ADMIT_URL') ?: 'http://127.0.0.1:8080',
    (string) getenv('ADMIT_API_KEY'),
    (string) getenv('ADMIT_CALLBACK_SECRET'),
    "$data/pass-keys.json",
);

/** @param array<string, mixed> $body */
function reply(int $status, array $body): never
{
    http_response_code($status);
    header('Content-Type: application/json');
    exit(json_encode($body) . "\n");
}

function order(Admit $admit): never
{
    $visitor = $admit->verifyPass($_SERVER['HTTP_ADMIT_PASS'] ?? '', 'sale')
        ?? reply(401, ['error' => 'wait for your turn first']);
    $admit->check('ordering', ['ip' => $_SERVER['REMOTE_ADDR']]);
    // One order for each visit, however often the button is pressed.
    $ticket = $admit->submit('orders', $visitor['sub'], [
        'request' => ['path' => '/place', 'body' => ['item' => 'lamp']],
        'callback_url' => (getenv('SHOP_URL') ?: 'http://127.0.0.1:9000') . '/callback',
    ]);
    reply(202, ['state' => $ticket['state'], 'url' => $ticket['url']]);
}

function callback(Admit $admit, string $data): never
{
    $event = $admit->verifyCallback(getallheaders(), file_get_contents('php://input'))
        ?? reply(401, ['error' => 'the signature is wrong']);
    // A callback may come twice. Writing the same file again does no harm.
    file_put_contents("$data/order-{$event['data']['id']}.json", json_encode($event)) || reply(500, ['error' => 'not stored']);
    reply(200, ['stored' => true]);
}

try {
    match ($_SERVER['REQUEST_METHOD'] . ' ' . parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH)) {
        'POST /order' => order($admit),
        'POST /callback' => callback($admit, $data),
        // This stands in for the slow service. A real one is on a port that only admit's workers reach.
        'POST /place' => reply(201, ['placed' => true]),
        default => reply(404, ['error' => 'no such page']),
    };
} catch (AdmitProblem $problem) {
    error_log("admit: {$problem->getMessage()}");
    header('Retry-After: ' . max(1, $problem->retryAfter));
    reply($problem->getCode() === 429 ? 429 : 503, ['error' => 'try again later']);
}
