package chaos

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheGuaranteesNameRealTests(t *testing.T) {
	repository := os.DirFS("../..")
	read := func(path string) string {
		text, err := fs.ReadFile(repository, path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var sources strings.Builder
	for _, pattern := range []string{"*/*_test.go", "*/*/*_test.go"} {
		paths, _ := fs.Glob(repository, pattern)
		for _, path := range paths {
			sources.WriteString(read(path))
		}
	}
	named := regexp.MustCompile("`((?:Test|Fuzz)\\w+)/?(\\w*)`").FindAllStringSubmatch(read("docs/guarantees.md"), -1)
	if len(named) == 0 {
		t.Error("the page names no test")
	}
	for _, name := range named {
		if !strings.Contains(sources.String(), "func "+name[1]+"(") || !strings.Contains(sources.String(), `"`+name[2]+`"`) {
			t.Errorf("there is no %s", name[0])
		}
	}
}
