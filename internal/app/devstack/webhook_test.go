package devstack

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/worker"
)

func TestReadWebhook(t *testing.T) {
	for _, c := range []struct{ events, limit, want string }{
		{"", "", "usual=true [] public"},
		{"run.ended", "private", "usual=false [run.ended] private"},
		{" run.ended, approval.decided,\r\n", "user_identity", "usual=false [run.ended approval.decided] user_identity"},
		{"", "secret", "WEIR_WEBHOOK_CAP: "},
	} {
		t.Setenv("WEIR_WEBHOOK_URL", "")
		t.Setenv("WEIR_WEBHOOK_EVENTS", c.events)
		t.Setenv("WEIR_WEBHOOK_CAP", c.limit)
		var config worker.Config
		err := ReadWebhook(&config)
		got := fmt.Sprintf("usual=%t %s %s", config.NotifyOf == nil, config.NotifyOf, config.NotifyCap)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
