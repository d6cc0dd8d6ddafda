package worker

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/text"
)

// webhookTimeout is below the time that one attempt at a notice has.
const webhookTimeout = 15 * time.Second

var errGone = errors.New("the webhook answered 410 Gone, so this worker sends it nothing more; mend the address, and restart the worker")

// A retryAfterError is a failed delivery that is to be tried again only after a wait.
type retryAfterError struct {
	error
	wait time.Duration
}

// Webhook returns a Config.Notify that posts each notice as JSON, signed as
// the Standard Webhooks specification says. The secret is 24 to 64 random bytes
// in base64, with or without the prefix whsec_. Only a 2xx answer counts as
// delivered, and redirects are not followed. After a Retry-After nothing is sent
// for that long, up to an hour. After 410 Gone the function sends nothing more.
func Webhook(address, secret string) (func(context.Context, Notice) error, error) {
	// No error quotes the address: those of chat services are secrets.
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("the webhook's address is not a URL such as https://example.com/hooks/weir")
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) < 24 || len(key) > 64 {
		return nil, errors.New("the webhook's secret must be 24 to 64 random bytes in base64; make one with: openssl rand -base64 32")
	}
	client := &http.Client{
		Timeout:       webhookTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	var gone atomic.Bool
	var notBefore atomic.Int64 // In Unix nanoseconds.
	return func(ctx context.Context, n Notice) error {
		if gone.Load() {
			return errGone
		} else if wait := time.Until(time.Unix(0, notBefore.Load())); wait > 0 {
			return retryAfterError{errors.New("the webhook has asked for a pause"), wait}
		}
		body, err := json.Marshal(n)
		if err != nil {
			return err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
		if err != nil {
			return err
		}
		now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, key)
		mac.Write(fmt.Appendf(nil, "%s.%s.%s", n.ID, now, body))
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Webhook-Id", n.ID)
		req.Header.Set("Webhook-Timestamp", now)
		req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		resp, err := client.Do(req)
		if err != nil {
			return fmt.Errorf("reach the webhook: %w", errors.Unwrap(err))
		}
		defer resp.Body.Close()
		if resp.StatusCode/100 == 2 {
			return nil
		} else if resp.StatusCode == http.StatusGone {
			gone.Store(true)
			return errGone
		}
		err = fmt.Errorf("the webhook answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
		if wait := text.RetryAfter(resp.Header.Get("Retry-After"), time.Now()); wait > 0 {
			notBefore.Store(time.Now().Add(wait).UnixNano())
			return retryAfterError{err, wait}
		}
		return err
	}, nil
}

// WebhookFromEnv is [Webhook] for WEIR_WEBHOOK_URL and WEIR_WEBHOOK_SECRET, or
// the files that those names with _FILE give. Without a URL it returns nil.
func WebhookFromEnv() (func(context.Context, Notice) error, error) {
	address, err := local.Setting("WEIR_WEBHOOK_URL")
	if err != nil || address == "" {
		return nil, err
	}
	secret, err := local.Setting("WEIR_WEBHOOK_SECRET")
	if err != nil {
		return nil, err
	}
	notify, err := Webhook(address, secret)
	if err != nil {
		return nil, fmt.Errorf("WEIR_WEBHOOK_URL and WEIR_WEBHOOK_SECRET: %w", err)
	}
	return notify, nil
}
