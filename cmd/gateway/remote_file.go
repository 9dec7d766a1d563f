package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const defaultAdminAddress = "127.0.0.1:9901"

// adminSection is the admin key of a config file, in either of its forms.
type adminSection struct{ Address, Token string }

func (a *adminSection) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		return n.Decode(&a.Address)
	}
	type fields adminSection
	return n.Decode((*fields)(a))
}

var (
	adminLines = regexp.MustCompile(`(?m)^["']?admin["']? *:.*(?:\n(?:[ \t\r#}].*|$))*`)
	reference  = regexp.MustCompile(`\$\$\{|\$\{(\w+)(:-[^}]*)?\}`)
)

// readAdminSection reads that one key, whatever is wrong with the rest of the
// file: these commands are needed most when the file is broken, and are run by
// people who don't have its other secrets.
func readAdminSection(path string, lookupEnv func(string) (string, bool)) (adminSection, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), text)
	}
	if err != nil {
		return adminSection{}, err
	}
	var file struct{ Admin adminSection }
	if yaml.Unmarshal(text, &file) != nil && yaml.Unmarshal(adminLines.Find(text), &file) != nil {
		// The library's message could quote the token.
		return adminSection{}, fmt.Errorf("%s: the admin section is not valid (gateway check says why)", path)
	}
	address, unset := expandVariables(file.Admin.Address, lookupEnv)
	token, _ := expandVariables(file.Admin.Token, lookupEnv) // the gateway will say that it is missing
	if unset != "" {
		return adminSection{Token: token}, fmt.Errorf("%s: the environment does not set %s", path, unset)
	}
	return adminSection{strings.TrimSpace(address), strings.TrimSpace(token)}, nil
}

func expandVariables(text string, lookupEnv func(string) (string, bool)) (expanded, unset string) {
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		if parts[1] == "" {
			return "${"
		}
		value, isSet := lookupEnv(parts[1])
		if !isSet && parts[2] == "" {
			unset = parts[1]
		}
		return cmp.Or(value, strings.TrimPrefix(parts[2], ":-"))
	})
	return expanded, unset
}
