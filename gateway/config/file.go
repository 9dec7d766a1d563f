package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 4 << 20

type digest [sha256.Size]byte

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxFileSize>>20)
	}
	return data, err
}

func decodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	return text, err
}

// parse returns the one document in data, or nil after a fault.
func (r *reader) parse(data []byte) *yaml.Node {
	text, err := decodeText(data)
	if err != nil {
		r.report(Position{File: r.origin}.Faultf("%v", err))
		return nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			if root == nil {
				r.report(Position{File: r.origin}.Faultf("the file is empty; it needs routes and pools"))
			}
			return root
		case err != nil:
			r.report(syntaxFault(r.origin, text, err))
			return nil
		case isNull(doc.Content[0]):
		case root != nil:
			r.report(Position{File: r.origin, Line: doc.Line}.Faultf("a second YAML document starts here; the file must have one"))
			return nil
		default:
			root = doc.Content[0]
		}
	}
}

var (
	// The YAML library gives a line and an alias's name only inside its message.
	yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	yamlAlias   = regexp.MustCompile(` '([\w-]+)'`)
)

// slips are the usual causes of errors for which the library's message is no help.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`(?m)^ *\t\s*[^#\s]`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{A0}`), "replace the no-break space with a plain one"},
	{regexp.MustCompile(`(?m)^[^#\n]*(?:\[|[\[{][^#\n]*[ ,])\$\{`), `inside [] or {}, write "${VAR}" in quotes`},
	{regexp.MustCompile(`(?m)^[^#\n]*[ \[]\*(?:[.\],]|\s*$)`), "a value that starts with * needs quotes"},
}

func syntaxFault(file string, text []byte, err error) Fault {
	at := Position{File: file}
	lineAt := func(offset int) int { return 1 + bytes.Count(text[:max(0, offset)], []byte("\n")) }
	parts := yamlMessage.FindStringSubmatch(err.Error())
	at.Line, _ = strconv.Atoi(parts[1])
	message := parts[2]
	if alias := yamlAlias.FindStringSubmatch(message); alias != nil {
		// The name could be a secret that starts with a star.
		message = strings.Replace(message, alias[0], "", 1)
		at.Line = lineAt(bytes.Index(text, []byte("*"+alias[1])))
	}
	for _, slip := range slips {
		if found := slip.pattern.FindIndex(text); found != nil {
			message += fmt.Sprintf(" (line %d: %s)", lineAt(found[0]), slip.advice)
		}
	}
	return at.Faultf("invalid YAML: %s", message)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// textNode is a value that did not come from YAML.
func textNode(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }
