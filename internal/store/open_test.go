package store_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"admit/internal/store"
	"admit/internal/store/storetest"
)

func TestOpenNamesAMistakeWithoutThePassword(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t, "--requirepass", "right")
	for url, want := range map[string]string{
		"":                                                   "must begin",
		"127.0.0.1:6379":                                     "malformed",
		"http://:s3cret@" + server.Addr:                      "must begin",
		"redis://:s3cret@":                                   "must begin",
		"redis://:s3cret%@" + server.Addr:                    "percent-encoded",
		"redis://me:1#s3cret@" + server.Addr:                 "percent-encoded",
		"redis://me:1/s3cret@" + server.Addr:                 "%2F",
		"redis://me:1?s3cret@" + server.Addr:                 "unknown option",
		server.URL + "?sentinel_password=s3cret%":            "malformed option",
		server.URL + "?addr=s3cret":                          "host:port",
		server.URL + "?tls_ca=ca.pem":                        "rediss://",
		"rediss://:s3cret@" + server.Addr + "?tls_ca=/no":    "cannot be read",
		"rediss://:s3cret@" + server.Addr + "?tls_key=/k":    "tls_cert",
		"redis://:s3cret@" + server.Addr:                     "WRONGPASS",
		server.URL:                                           "NOAUTH",
		"redis://:s3cret@127.0.0.1:" + storetest.FreePort(t): "connection refused",
	} {
		_, err := store.Open(t.Context(), url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: error = %v, want one with %q and no password", url, err, want)
		}
	}
	server.URL = " REDIS://:right@" + server.Addr + "/3\r\n"
	if client := server.Open(t).Client.ClientInfo(t.Context()); client.Err() != nil || client.Val().DB != 3 {
		t.Errorf("want database 3, got %v", client)
	}
}

func TestOpenRefusesARedisThatCouldLoseTickets(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"allkeys-lru, which drops tickets":       {"--maxmemory-policy", "allkeys-lru"},
		"CONFIG SET maxmemory-policy noeviction": {"--maxmemory-policy", "volatile-ttl", "--rename-command", "CONFIG", ""},
		"it is a replica":                        {"--replicaof", "127.0.0.1", storetest.Start(t).Port},
	} {
		_, err := store.Open(t.Context(), storetest.Start(t, args...).URL)
		wantError(t, err, want)
	}
}

func TestOpenKeepsToOneStorageFormat(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t)
	s := server.Open(t)
	must(t, s.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	server.Open(t) // a full Redis does not stop a restart
	must(t, s.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())

	must(t, s.Client.Incr(t.Context(), "admit:{meta}:format").Err())
	_, err := store.Open(t.Context(), server.URL)
	wantError(t, err, `storage format "2"`)
}

func TestTLSWithOwnCA(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(nil) // for its self-signed certificate, which names 127.0.0.1 and example.com
	web.Close()
	keyBytes, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	must(t, err)
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}), 0o600))

	port := storetest.FreePort(t)
	server := storetest.Start(t, "--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no")
	url := "rediss://127.0.0.1:" + port
	_, err = store.Open(t.Context(), url)
	wantError(t, err, "certificate")
	_, err = store.Open(t.Context(), url+"?tls_server_name=other.test&tls_ca="+cert)
	wantError(t, err, "not other.test")
	server.URL = url + "?tls_ca=" + cert
	must(t, add(t, server.Open(t), 1))
}

func TestDocumentedACLRuleIsEnough(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/redis.md")
	must(t, err)
	var rule []any
	for word := range strings.FieldsSeq(regexp.MustCompile("ACL SETUSER [^`]+").FindString(string(page))) {
		rule = append(rule, word)
	}
	cluster := storetest.StartCluster(t)
	for _, node := range cluster.Nodes {
		must(t, node.Client.Do(t.Context(), rule...).Err())
	}
	cluster.URL = strings.Replace(cluster.URL, "//", "//admit:PASSWORD@", 1)
	s := cluster.Open(t)

	awaitDurable(t, s, cluster.Master(set))
	runTasks(t, s)
	expectMessage, _ := subscribe(t, s)
	expectMessage()
	cluster.MoveSlot(set, func(to *storetest.Server) { awaitDurable(t, s, to) })
	for _, node := range cluster.Nodes {
		refused, err := node.Client.ACLLog(t.Context(), 10).Result()
		must(t, err)
		for _, entry := range refused {
			t.Errorf("refused %s %s", entry.Reason, entry.Object)
		}
	}
	wantError(t, s.Client.Get(t.Context(), "other").Err(), "NOPERM")
	wantError(t, s.Client.FlushAll(t.Context()).Err(), "NOPERM")
}

func TestInspectWarns(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"":                            {"--appendfsync", "always"},
		"no append-only file":         {"--appendonly", "no"},
		"appendfsync is everysec":     {},
		"CONFIG is refused":           {"--rename-command", "CONFIG", ""},
		"of at most 50; raise maxcli": {"--appendfsync", "always", "--maxclients", "50"},
	} {
		findings, err := storetest.Start(t, append([]string{"--appendonly", "yes"}, args...)...).Open(t).Inspect(t.Context())
		must(t, err)
		var warnings string
		for _, finding := range findings {
			if finding.Warning {
				warnings += finding.Text
			}
		}
		if !strings.Contains(warnings, want) || want == "" && warnings != "" {
			t.Errorf("%v: warnings are %q, want %q", args, warnings, want)
		}
	}
}
