package devstack

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/worker"
)

// ReadWebhook sets where notices go, which, and their cap, as the environment says.
func ReadWebhook(config *worker.Config) (err error) {
	config.Notify, err = worker.WebhookFromEnv()
	events, eventsErr := local.Setting("WEIR_WEBHOOK_EVENTS")
	limit, limitErr := local.Setting("WEIR_WEBHOOK_CAP")
	if err := errors.Join(err, eventsErr, limitErr); err != nil {
		return err
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(events, ",", " ")) {
		config.NotifyOf = append(config.NotifyOf, worker.NoticeType(name))
	}
	if err := config.NotifyCap.UnmarshalText([]byte(cmp.Or(limit, "public"))); err != nil {
		return fmt.Errorf("WEIR_WEBHOOK_CAP: %w", err)
	}
	return nil
}
