package page

import (
	_ "embed"
	"encoding/json"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/text/language"
)

var (
	//go:embed assets/en.json
	english []byte
	//go:embed assets/zh.json
	chinese []byte

	// languages lists what the page speaks, the default first.
	languages = []string{"en", "zh"}
	matcher   = language.NewMatcher([]language.Tag{language.English, language.SimplifiedChinese, language.TraditionalChinese})

	// matched remembers Accept-Language headers, since matching one costs more than the page.
	matched, _ = lru.New[string, string](1024)
)

// Texts returns the page's own sentences in a language, by name, or nil if it does not speak it.
func Texts(lang string) (texts map[string]string) {
	_ = json.Unmarshal(map[string][]byte{"en": english, "zh": chinese}[lang], &texts)
	return texts
}

// Language picks "en" or "zh" for an Accept-Language header.
func Language(header string) string {
	const enough = 200
	header = strings.ToLower(header[:min(len(header), enough)])
	if !strings.Contains(header, "zh") {
		return languages[0]
	}
	lang, ok := matched.Get(header)
	if !ok {
		_, index := language.MatchStrings(matcher, header)
		lang = languages[min(index, 1)] // a reader of either script is better served by Chinese
		matched.Add(header, lang)
	}
	return lang
}
