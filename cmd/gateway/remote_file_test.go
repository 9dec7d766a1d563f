package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"example.com/poolgate/gateway/config"
)

func saveConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func onlyToken(name string) (string, bool) {
	if name == "TOKEN" {
		return "sesame", true
	}
	return "", false
}

func TestTheAdminSectionIsReadWhateverElseIsWrong(t *testing.T) {
	const block = "admin:\n  address: ':1'\n\n# a comment\n  token: ${TOKEN}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(block)
	for _, text := range []string{
		block + "pools: {default: {api_key: '${UNSET}'}}\nlisen: 1\n",
		"routes: [\n" + block + "pools: {{\n",
		"\uFEFF" + strings.ReplaceAll(block+"routes: [\n", "\n", "\r\n"),
		"admin: {\n  address: ':${PORT:-1}', token: sesame\n}\nroutes: [",
		"x-a: &a {address: ':1', token: sesame}\nadmin: *a\n",
		utf16,
	} {
		if got, err := readAdminSection(saveConfig(t, text), onlyToken); err != nil || got != (adminSection{":1", "sesame"}) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestTheCommandsAndTheGatewayAgreeOnTheAdminSection(t *testing.T) {
	for _, section := range []string{
		"", "admin: 127.0.0.1:5", "admin: {token: 0123}", "admin: {token: 'a$${TOKEN}$b${TOKEN}${NO:-c}'}",
	} {
		path := saveConfig(t, section+"\nroutes: [{path: /*}]\npools: {default: {nodes: [a:1]}}\n")
		loaded, err := config.Load(config.Source{Path: path, LookupEnv: onlyToken})
		if err != nil {
			t.Fatal(err)
		}
		got, err := readAdminSection(path, onlyToken)
		if err != nil || got.Token != loaded.Admin.Token || cmp.Or(got.Address, defaultAdminAddress) != loaded.Admin.Address {
			t.Errorf("%q gave %+v, %v; want %+v", section, got, err, loaded.Admin)
		}
	}
}

func TestAnUnknowableAddressIsAnError(t *testing.T) {
	for _, text := range []string{"admin: ${UNSET}", "admin: {token: hunter2", "admin: [hunter2]"} {
		if got, err := readAdminSection(saveConfig(t, text), onlyToken); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func FuzzAdminSection(f *testing.F) {
	f.Add("admin: {address: '${A:-:1}', token: '$${x}'}\n[")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := readAdminSection(saveConfig(t, text), onlyToken); err != nil && got.Address != "" {
			t.Errorf("both %+v and %v", got, err)
		}
	})
}
