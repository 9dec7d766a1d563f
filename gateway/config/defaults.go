package config

import (
	"encoding/json"
	"maps"
	"reflect"

	"github.com/go-viper/mapstructure/v2"
	"go.yaml.in/yaml/v3"
)

// decoding fills in defaults as each struct is decoded. They can't be a layer
// under the file, because no layer can reach into the items of a list.
func (l *loader) decoding() *mapstructure.DecoderConfig {
	fromText := mapstructure.TextUnmarshallerHookFunc()
	return &mapstructure.DecoderConfig{
		MatchName: func(key, name string) bool { return key == name },
		DecodeHook: func(from, to reflect.Type, value any) (any, error) {
			switch v := value.(type) {
			case map[string]any:
				if to.Kind() == reflect.Struct {
					filled := maps.Clone(l.defaultsOf(to))
					maps.Copy(filled, v)
					return filled, nil
				}
			case string:
				if shapeOf(to) == shapeJSON {
					return json.RawMessage(v), nil
				} else if to.Kind() != reflect.String {
					return fromText(from, to, value)
				}
			}
			return value, nil
		},
	}
}

// defaultsOf reads a struct's default tags as if a file had said the same.
func (l *loader) defaultsOf(t reflect.Type) map[string]any {
	if values, ok := l.defaults[t]; ok {
		return values
	}
	values := map[string]any{}
	// What a route or a node leaves out of its sections comes from its pool. There
	// can be thousands of them, so those sections are not filled only to be replaced.
	inherits := t == reflect.TypeFor[Route]() || t == reflect.TypeFor[Node]()
	tags := newLoader(Source{})
	tags.dir, tags.layouts = l.dir, l.layouts
	for _, f := range l.layouts.of(t).fields {
		if n := f.defaultNode(); n != nil {
			values[f.name] = tags.read(n, f.Type, f, f.name)
		} else if shapeOf(f.Type) == shapeStruct && !inherits {
			values[f.name] = map[string]any{}
		}
	}
	l.defaults[t] = values
	return values
}

func (f field) defaultNode() *yaml.Node {
	var doc yaml.Node
	if yaml.Unmarshal([]byte(f.Tag.Get("default")), &doc) != nil || len(doc.Content) == 0 {
		return nil
	}
	return doc.Content[0]
}

// inherit gives *own each of base's values that was not given under key, and
// reports whether any was given.
func inherit[T any](l *loader, own *T, base T, key string) (overridden bool) {
	if !l.given(key) {
		*own = base
		return false
	}
	to, from := reflect.ValueOf(own).Elem(), reflect.ValueOf(base)
	for _, f := range l.layouts.of(to.Type()).fields {
		if l.given(child(key, f.name)) {
			overridden = true
		} else {
			to.FieldByIndex(f.Index).Set(from.FieldByIndex(f.Index))
		}
	}
	return overridden
}
