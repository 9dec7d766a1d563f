package config

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// field is a key of the config, as its struct tags describe it.
type field struct {
	reflect.StructField
	name string
}

func (f field) is(trait string) bool {
	for t := range strings.SplitSeq(f.Tag.Get("is"), ",") {
		if t == trait {
			return true
		}
	}
	return false
}

func (f field) enum() []string {
	return strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
}

// layout is how a struct is written.
type layout struct {
	fields []field
	// short is the key that a lone value stands for, and word is the key that
	// can stand for the whole struct. Either may be empty.
	short, word string
}

func layoutOf(t reflect.Type) *layout {
	var l layout
	for _, sf := range reflect.VisibleFields(t) {
		f := field{sf, sf.Tag.Get("koanf")}
		switch {
		case sf.Anonymous || f.name == "" || f.name == "-":
		case f.is("word"):
			l.word = f.name
		default:
			l.fields = append(l.fields, f)
			if f.is("short") {
				l.short = f.name
			}
		}
	}
	return &l
}

func (l *layout) field(name string) (field, bool) {
	i := slices.IndexFunc(l.fields, func(f field) bool { return f.name == name })
	if i < 0 {
		return field{}, false
	}
	return l.fields[i], true
}

func (l *layout) names() []string {
	names := make([]string, len(l.fields))
	for i, f := range l.fields {
		names[i] = f.name
	}
	return names
}

// layouts remembers the layout of each type that it is asked about.
type layouts map[reflect.Type]*layout

func (ls layouts) of(t reflect.Type) *layout {
	if ls[t] == nil {
		ls[t] = layoutOf(t)
	}
	return ls[t]
}

// shape is the sort of YAML that a Go type is written as.
type shape int

const (
	shapeScalar shape = iota
	shapeJSON
	shapeList
	shapeMap
	shapeStruct
	shapeOptional
)

func shapeOf(t reflect.Type) shape {
	switch {
	case t == reflect.TypeFor[json.RawMessage]():
		return shapeJSON
	case t == reflect.TypeFor[netip.Prefix]():
		return shapeScalar
	case t.Kind() == reflect.Slice:
		return shapeList
	case t.Kind() == reflect.Map:
		return shapeMap
	case t.Kind() == reflect.Struct:
		return shapeStruct
	case t.Kind() == reflect.Pointer:
		return shapeOptional
	default:
		return shapeScalar
	}
}

func isDuration(t reflect.Type) bool { return t == reflect.TypeFor[time.Duration]() }

// child returns the key of a mapping's entry. A name that could be taken for
// several is quoted, so that no two values have the same key.
func child(key, name string) string {
	switch {
	case name == "" || strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) }):
		return key + "[" + strconv.Quote(name) + "]"
	case key == "":
		return name
	default:
		return key + "." + name
	}
}

func item(key string, i int) string { return key + "[" + strconv.Itoa(i) + "]" }

// parent returns the key of what holds key, or of a part of a quoted name,
// which no value has.
func parent(key string) string { return key[:max(0, strings.LastIndexAny(key, ".["))] }

func isWordRune(r rune) bool {
	return r == '_' || r == '-' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
