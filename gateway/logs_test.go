package gateway

import (
	"strings"
	"testing"
)

func TestAReloadChangesTheLevelAndFormatOfLoggersInUse(t *testing.T) {
	node := newNode(t, "a")
	r := serve(t, onePool(node))
	log := r.log.With("made", "before")
	log.Debug("hidden")
	log.Info("first")
	must(t, r.reload("log: {level: debug, format: text}\n"+onePool(node)))
	log.Debug("second")

	output := r.output.String()
	if strings.Contains(output, "hidden") || !strings.Contains(output, `"msg":"first","made":"before"`) || !strings.Contains(output, "DBG second made=before") {
		t.Errorf("the log is:\n%s", output)
	}
}
