package callback

import (
	"net/netip"
	"strings"
	"testing"
)

func TestMayReach(t *testing.T) {
	allow := []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fd00:1::/32")}
	for want, addresses := range map[bool]string{
		true: `1.1.1.1 9.255.255.255 11.0.0.0 100.128.0.0 172.32.0.0 223.255.255.255 2606:4700::1
			::ffff:1.1.1.1 64:ff9b::1.1.1.1 2002:101:101::1 10.1.2.3 ::ffff:10.1.2.3 fd00:1::5`,
		false: `0.0.0.0 0.1.2.3 10.2.0.1 100.100.100.200 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 172.31.0.1
			192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:0:127.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::1.1.1.1 100::1
			2001::1 2001:db8::1 2002:7f00:1:: 2002:a9fe:a9fe::1 3fff::1 5f00::1 fd00:ec2::254 fe80::1%eth0 fec0::1 ff02::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := mayReach(netip.MustParseAddr(address), allow); got != want {
				t.Errorf("mayReach(%s) = %v", address, got)
			}
		}
	}
	if mayReach(netip.Addr{}, allow) {
		t.Error("the zero address may be reached")
	}
}

func TestNoProxyDialsForUs(t *testing.T) {
	if newTransport(nil).Proxy != nil {
		t.Error("a proxy would reach addresses that the dialer never sees")
	}
}
