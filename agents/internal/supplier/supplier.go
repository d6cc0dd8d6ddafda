// Package supplier is how the booking and search agents call the travel supplier.
package supplier

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security/token"
)

const maxAnswer = 8 << 20

// The refusals that the agents tell apart. Trying again changes neither.
var (
	ErrSoldOut = graph.Permanent(graph.Vouch(errors.New("it is sold out on these dates")))
	ErrInvalid = graph.Permanent(errors.New("the supplier does not accept the request"))
)

// A Client calls the supplier with tokens that carry one scope each.
type Client struct {
	URL    string
	Tokens *token.Source
}

// Get reads a route. Empty parameters are left out.
func Get[Out any](ctx context.Context, c Client, scope, path string, parameters map[string]string) (Out, error) {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return call[Out](ctx, c, scope, http.MethodGet, path+"?"+query.Encode(), nil)
}

// Post has an effect, once: the tool call's id is its idempotency key.
func Post[Out, In any](ctx context.Context, c Client, path string, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	return call[Out](ctx, c, "reservations:write", http.MethodPost, path, body)
}

func call[Out any](ctx context.Context, c Client, scope, method, path string, body []byte) (out Out, err error) {
	if c.URL == "" || c.Tokens == nil {
		return out, errors.New("this worker needs the supplier's address, and credentials for it")
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Idempotency-Key", graph.CallID(ctx))
	}
	resp, err := c.Tokens.Client("supplier", scope).Do(req)
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	answer := json.NewDecoder(io.LimitReader(resp.Body, maxAnswer))
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusCreated {
		err = answer.Decode(&out)
		return out, err
	}

	var problem struct{ Detail string }
	_ = answer.Decode(&problem) // The status is enough without it.
	err = fmt.Errorf("the supplier answered %d: %s", resp.StatusCode, problem.Detail)
	switch resp.StatusCode {
	case http.StatusGone:
		return out, ErrSoldOut
	case http.StatusUnprocessableEntity:
		return out, fmt.Errorf("%w: %s", ErrInvalid, problem.Detail)
	case http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge:
		return out, graph.Permanent(err)
	}
	return out, err
}
