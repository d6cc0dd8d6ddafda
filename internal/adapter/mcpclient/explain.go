package mcpclient

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/adapter/oauth"
	"github.com/weir/weir/internal/text"
)

// explain returns the text of err with no address and no secret in it.
func (i *instance) explain(err error) string {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.Err
	} else if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return text.Visible(i.redact(err.Error()))
}

func (i *instance) redact(message string) string { return i.config.redact(i.tokens.Redact(message)) }

func (c *Config) redact(message string) string {
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(c.Secrets), longestFirst) {
		if quoted, name := strconv.Quote(secret), c.Secrets[secret]; len(secret) >= oauth.MinSecret {
			pairs = append(pairs, secret, name, quoted[1:len(quoted)-1], name)
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

// lastWords continues an error with the last lines that a child wrote outside the protocol.
func (c *Config) lastWords(stderr string) string {
	if stderr = strings.TrimSpace(c.redact(stderr)); stderr == "" {
		return ""
	}
	lines := strings.Split(stderr, "\n")
	words := "; it wrote:"
	for _, line := range lines[max(0, len(lines)-20):] {
		words += "\n    " + text.Visible(strings.TrimRight(line, "\r"))
	}
	return words
}
