package http2

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	wire "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"example.com/poolgate/gateway/internal/http1"
)

// randomFields draws from few enough fields that most come again, and enough to overflow the table.
func randomFields(seed uint64) (fields http1.Fields) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range random.IntN(24) {
		name, value := []string{"A", "B", "Etag", ":status"}[random.IntN(4)], "200"
		if random.IntN(30) == 0 {
			value = strings.Repeat("v", random.IntN(2000))
		}
		fields = append(fields, http1.Field{Name: name, Value: value})
	}
	return append(fields, http1.Field{Name: "Date", Value: "today"})
}

func TestFieldsArriveAsSentWhileTheTableChanges(t *testing.T) {
	t.Parallel()
	p := newSite(t, testOptions(), func(w http.ResponseWriter, r *http.Request) {
		seed, _ := strconv.ParseUint(r.URL.Path[1:], 10, 64)
		lane, _ := w.(http1.FieldWriter)
		lane.WriteFields(http.StatusOK, randomFields(seed))
	}).dial(t)
	for id := uint32(1); id < 2000; id += 2 {
		if id%50 == 1 {
			size := []uint32{tableSize, 0, tableSize, 100}[id/50%4]
			must(t, p.WriteSettings(wire.Setting{ID: wire.SettingHeaderTableSize, Val: size}))
			p.ReadMetaHeaders.SetMaxDynamicTableSize(size)
		}
		must(t, p.get(id, "/"+strconv.Itoa(int(id))))
		want := []hpack.HeaderField{{Name: ":status", Value: "200"}}
		for _, f := range randomFields(uint64(id)) {
			if f.Name != ":status" {
				want = append(want, hpack.HeaderField{Name: strings.ToLower(f.Name), Value: f.Value, Sensitive: f.Name == "Etag"})
			}
		}
		if got := next[*wire.MetaHeadersFrame](p).Fields; !slices.Equal(got, want) {
			t.Fatalf("stream %d has %v, want %v", id, got, want)
		}
	}
}
