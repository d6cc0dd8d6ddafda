package console

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/testenv/need"
)

// accessible checks that axe-core, with all its default rules, finds nothing on the page.
func (b browser) accessible(name string) {
	b.subtest("axe-core on "+name, func(t *testing.T, b browser) {
		if b.eval("typeof axe") != "object" {
			source := must(os.ReadFile(filepath.Join(need.NodeFolder(t), "node_modules/axe-core/axe.min.js")))
			b.eval("(() => {" + string(source) + "\n})()")
		}
		b.eval(`window.findings = null, axe.run({preload: false, resultTypes: ["violations"]}).then(r => window.findings = {rules: r.passes.length,
			list: r.violations.map(v => v.impact + " " + v.id + ": " + v.nodes.map(n => n.target + " " + n.failureSummary).join("\n"))})`)
		b.until("window.findings?.rules")
		if found := b.eval(`findings.list.join("\n")`); found != "" {
			t.Error(found)
		}
	})
}
