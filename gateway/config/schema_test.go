package config

import (
	"bytes"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "rewrite gateway.schema.json")

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func TestTheShippedSchemaIsCurrent(t *testing.T) {
	const path = "../../gateway.schema.json"
	if *update {
		write(t, path, string(Schema()))
	}
	if readText(t, path) != string(Schema()) {
		t.Error("gateway.schema.json is stale: go test ./gateway/config -run ShippedSchema -update")
	}
}

func TestSchemaAndLoadAgree(t *testing.T) {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	check(t, err)
	compiler := jsonschema.NewCompiler()
	check(t, compiler.AddResource("gateway.schema.json", doc))
	compiled, err := compiler.Compile("gateway.schema.json")
	check(t, err)

	pool := func(text string) string { return oneRoute + "pools: {default: {nodes: [a:1], " + text + "}}" }
	cases := map[string]bool{
		readText(t, "../../gateway.yaml"):                  true,
		readText(t, "testdata/full.yaml"):                  true,
		"admin: off\nlisten: ':1'\nx-a: 1\n" + minimal:     true,
		pool("health: off, retry: {max: '${N:-1}'}"):       true,
		pool("slow_start: '${D:-1s}', kind: '${K:-http}'"): true,
		onePool:                             false,
		"lissen: ':1'\n" + minimal:          false,
		"limits: {body: lots}\n" + minimal:  false,
		"routes: [{auth: all}]\n" + onePool: false,
		pool("slow_start: 10"):              false,
		pool("retry: {max: -1}"):            false,
		pool("kind: grpc"):                  false,
		pool("dns: [{name: a}]"):            false,
		pool("strategy: {config: {}}"):      false,
	}
	for _, block := range strings.Split(readText(t, "../../docs/configuration.md"), "```yaml\n")[1:] {
		text, _, _ := strings.Cut(block, "```")
		cases[text] = true
	}
	for text, valid := range cases {
		var value any
		check(t, yaml.Unmarshal([]byte(text), &value))
		_, loadErr := Load(source(t, text, "SECRET="+secret, "CLIENT_KEY="+secret))
		if schemaErr := compiled.Validate(value); (schemaErr == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("%s\nwant valid = %v\nschema: %v\nLoad: %v", text, valid, schemaErr, loadErr)
		}
	}
}

func TestEveryKeyIsDescribedAndHasASoundDefault(t *testing.T) {
	manual := strings.NewReplacer("`", " ", ".", " ").Replace(readText(t, "../../docs/configuration.md"))
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		switch shapeOf(typ) {
		case shapeList, shapeMap, shapeOptional:
			visit(typ.Elem())
		case shapeStruct:
			for _, f := range layoutOf(typ).fields {
				if f.Tag.Get("doc") == "" || !strings.Contains(manual, " "+f.name+" ") {
					t.Errorf("%s.%s is missing from the schema's descriptions or the manual", typ.Name(), f.name)
				}
				if l := newLoader(Source{}); f.Tag.Get("default") != "" {
					l.read(f.defaultNode(), f.Type, f, f.name)
					check(t, l.err())
				}
				visit(f.Type)
			}
		default:
		}
	}
	visit(reflect.TypeFor[Config]())
}
