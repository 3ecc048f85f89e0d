//go:build screenshots

package page

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"admit/internal/browsertest"
)

// TestScreenshots draws every state on contact sheets, and the picture in the docs:
//
//	go test -tags screenshots ./internal/page -run Screenshots -artifacts -outputdir /tmp
func TestScreenshots(t *testing.T) {
	look := Look{Name: "Example Shop"}
	var document string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, document) }))
	defer server.Close()
	tab := browsertest.Start(t)
	frame := func(state State, lang, scheme string, width, height int) string {
		s := sample(state)
		s.Refresh = 0
		return fmt.Sprintf(`<iframe style="border:0;color-scheme:%s" width=%d height=%d srcdoc="%s"></iframe>`,
			scheme, width, height, html.EscapeString(render(t, look, s, lang)))
	}
	shoot := func(name string, width, height int64, frames ...string) {
		document = `<!doctype html><meta charset=utf-8><body style="margin:0;display:flex;flex-wrap:wrap;gap:4px;background:#888">` + strings.Join(frames, "")
		tab.Emulate(width, height, "") // so that each frame has its own scheme
		tab.Open(server.URL)
		tab.Wait(`[...document.querySelectorAll("iframe")].every(f => f.contentDocument.querySelector("h1"))`)
		tab.Screenshot(filepath.Join(t.ArtifactDir(), name+".png"))
	}
	for scheme, lang := range map[string]string{"light": "en", "dark": "zh"} {
		var phones, desktops []string
		for _, state := range States {
			phones = append(phones, frame(state, lang, scheme, 360, 680))
			desktops = append(desktops, frame(state, lang, scheme, 1024, 700))
		}
		shoot("phone-"+scheme, 6*364, 2*684, phones...)
		shoot("desktop-"+scheme, 3*1028, 4*704, desktops...)
	}
	shoot("waiting-page", 1194, 720, frame(Waiting, "en", "light", 800, 720), frame(Early, "zh", "dark", 390, 720))
}
