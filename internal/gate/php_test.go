package gate_test

import (
	"crypto/sha1"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"admit/internal/store/storetest"
)

// usePHP puts testdata/shop.php in the origin's place, for every node that is added later too.
func (s *site) usePHP(yaml string) {
	address := "127.0.0.1:" + storetest.FreePort(s.t)
	php := exec.CommandContext(s.t.Context(), "php", "-d", "session.save_path="+s.t.TempDir(), "-S", address, "testdata/shop.php")
	if err := php.Start(); err != nil {
		s.t.Fatalf("this test needs php: %v", err)
	}
	s.t.Cleanup(func() { _ = php.Wait() })
	s.await("PHP to start", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	s.origin.URL = "http://" + address
	s.cfg = s.parse(yaml)
	check(s.gate.Reload(s.cfg))
}

func TestAnUnchangedPHPShop(t *testing.T) {
	t.Parallel()
	for name, front := range map[string]func(*site) string{"the proxy": func(s *site) string { return s.url }, "nginx": nginx} {
		t.Run("behind "+name, func(t *testing.T) {
			yaml := sale("max_active: 1")
			s := start(t, yaml)
			s.usePHP(yaml)
			s.url = front(s)
			other := s.addNode().url

			const form = "application/x-www-form-urlencoded"
			buyer := s.visitor()
			buyer.send("POST", "/cart", "sku=7", "Content-Type", form).expect(200, "").contains("cart 7 last 7") // with the gate's first cookie
			buyer.at(other).send("POST", "/cart", "sku=8", "Content-Type", form).expect(200, "").contains("cart 7,8 last 8")
			photo := strings.Repeat("\x00\xff", 400_000)
			upload := "--b\r\nContent-Disposition: form-data; name=photo; filename=a\r\n\r\n" + photo + "\r\n--b--\r\n"
			buyer.send("POST", "/photo", upload, "Content-Type", "multipart/form-data; boundary=b").contains(fmt.Sprintf("photo %x", sha1.Sum([]byte(photo))))

			next := s.inLine()
			next.at(other).send("POST", "/cart", "sku=9", "Content-Type", form).expect(429, "waiting")
			buyer.open("/thanks").expect(200, "")
			s.await("the next turn", next.getsIn)
			next.open("/cart").contains("cart  last none")
		})
	}
}
