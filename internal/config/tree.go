package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxFileSize  = 1 << 20
	maxDepth     = 32
	maxKeys      = 30_000
	maxKeyLength = 512
	maxValues    = 200_000 // with aliases expanded
)

type shape int

const (
	blank shape = iota
	scalar
	list
	mapping
)

// node is a value as it was written, before it has a type.
type node struct {
	shape    shape
	key      string // in a mapping
	line     int
	text     string  // of a scalar
	children []*node // of a list or a mapping
	merged   bool    // brought in by <<, so a key beside it wins
	removed  bool    // a null in a merge patch: the key counts as left out
	secret   bool    // never quoted in a mistake
	byKey    map[string]*node
}

// readYAML turns a file into nodes, with its aliases expanded.
func readYAML(text []byte) (*node, *Mistake) {
	if len(text) > maxFileSize {
		return nil, &Mistake{Text: fmt.Sprintf("the file is over %v; is it the right one?", Size(maxFileSize))}
	}
	// Text copied from a web page has no-break spaces where its author typed plain ones.
	source := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(strings.TrimPrefix(string(text), "\ufeff"))
	if !utf8.ValidString(source) || strings.ContainsRune(source, 0) {
		return nil, &Mistake{Text: "the file is not UTF-8 text; save it as UTF-8"}
	}
	tokens := lexer.Tokenize(source)
	if mistake := excess(tokens); mistake != nil {
		return nil, mistake
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, syntaxMistake(err)
	}
	reader := yamlReader{anchors: map[string]ast.Node{}}
	root := &node{}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.shape != blank {
			return nil, mistakeAt(doc.Body.GetToken(), "a second document starts here; remove the --- line above it")
		}
		root = reader.read(doc.Body, 0)
	}
	if root.shape == blank && reader.mistake == nil {
		// More likely cut short than meant, and a reload of it would retire every room.
		return nil, &Mistake{Text: "the file is empty; add rooms or limits, or write {} to have none"}
	}
	return root, reader.mistake
}

func mistakeAt(at *token.Token, format string, args ...any) *Mistake {
	return &Mistake{Line: at.Position.Line, Text: fmt.Sprintf(format, args...)}
}

func nestingMistake(at *token.Token) *Mistake {
	return mistakeAt(at, "values are nested over %d deep; look for a stray bracket, or an alias inside its own anchor", maxDepth)
}

// syntaxMistake leaves out the parser's excerpt of the file, which may hold a secret.
func syntaxMistake(err error) *Mistake {
	const text = "this is not valid YAML (%s); indent with spaces, and put quotes around a value that holds : # { or ["
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return mistakeAt(syntax.GetToken(), text, syntax.GetMessage())
	}
	return &Mistake{Text: fmt.Sprintf(text, err)}
}

// excess finds, ahead of the parser, the shapes on which its time or memory grows with the square of their size.
func excess(tokens token.Tokens) *Mistake {
	brackets, dashes, keys := 0, 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		case token.MappingValueType:
			keys++
			if t.Prev != nil && len(t.Prev.Value) > maxKeyLength {
				return mistakeAt(t, "a key is over %d bytes long; shorten it", maxKeyLength)
			}
		default:
			dashes = 0
		}
		switch {
		case brackets+dashes > maxDepth:
			return nestingMistake(t)
		case keys > maxKeys:
			return mistakeAt(t, "the file holds over %d keys; share settings with anchors, or split it over several installations", maxKeys)
		}
	}
	return nil
}

type yamlReader struct {
	anchors map[string]ast.Node
	values  int
	mistake *Mistake // the first, after which nothing more is read
}

func (r *yamlReader) read(from ast.Node, depth int) *node {
	r.values++
	switch {
	case r.mistake != nil || from == nil:
	case depth > maxDepth:
		r.mistake = nestingMistake(from.GetToken())
	case r.values > maxValues:
		r.mistake = mistakeAt(from.GetToken(), "the file holds over %d values, counting each use of an alias; use fewer", maxValues)
	default:
		return r.convert(from, depth+1)
	}
	return &node{}
}

func (r *yamlReader) convert(from ast.Node, depth int) *node {
	n := &node{line: from.GetToken().Position.Line}
	switch from := from.(type) {
	case *ast.AnchorNode:
		r.anchors[from.Name.GetToken().Value] = from.Value
		return r.read(from.Value, depth)
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if r.anchors[name] == nil {
			r.mistake = mistakeAt(from.Start, "a value that starts with * is an alias, and this one has no anchor above it; define it, or put quotes around the value")
		}
		return r.read(r.anchors[name], depth)
	case *ast.MappingNode:
		n.shape = mapping
		for _, pair := range from.Values {
			n.children = append(n.children, r.entries(pair, depth)...)
		}
	case *ast.SequenceNode:
		n.shape = list
		for _, item := range from.Values {
			n.children = append(n.children, r.read(item, depth))
		}
	case *ast.NullNode:
	case *ast.LiteralNode:
		n.shape, n.text = scalar, from.Value.Value
	case *ast.TagNode, *ast.MappingKeyNode:
		r.mistake = mistakeAt(from.GetToken(), "admit reads no YAML tags (!) or complex keys (?); remove it, or put quotes around the value")
	default:
		// The text as typed: YAML's own guesses would turn 010 into 8.
		n.shape, n.text = scalar, from.GetToken().Value
	}
	return n
}

// entries returns what one pair adds to its mapping: itself or, for <<, the pairs that it refers to.
func (r *yamlReader) entries(pair *ast.MappingValueNode, depth int) []*node {
	value := r.read(pair.Value, depth)
	if !pair.Key.IsMergeKey() {
		value.key, value.line = r.read(pair.Key, depth).text, pair.Key.GetToken().Position.Line
		return []*node{value}
	}
	var entries []*node
	for _, source := range value.items() {
		if source.shape != mapping {
			r.mistake = mistakeAt(pair.Key.GetToken(), "<< merges only settings; write <<: *anchor")
		}
		// Within one source, its own keys go ahead of those that it merged.
		for _, inherited := range []bool{false, true} {
			for _, entry := range source.children {
				if entry.merged == inherited {
					copied := *entry
					copied.merged = true
					entries = append(entries, &copied)
				}
			}
		}
	}
	return entries
}

// items returns a list's values. A lone value counts as a list of one.
func (n *node) items() []*node {
	if n.shape == list || n.shape == blank {
		return n.children
	}
	return []*node{n}
}
