package token

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/weir/weir/internal/problem"
)

// A grant has a type and an audience of its own, so that it cannot pass for an
// access token, nor an access token for it.
const (
	grantType     = "approval-grant+jwt"
	grantAudience = "weir-approval"
	// A confirmation has another still, so that it cannot pass for an approver's grant.
	confirmationAudience = "weir-confirmation"
)

// A Decision is an approver's answer to one approval of one run.
type Decision struct {
	Run      string `json:"run"`
	Approval string `json:"approval"`
	Approve  bool   `json:"approve"`
	// Graph, if it is set, is the only graph whose workers accept the grant.
	Graph string `json:"graph,omitempty"`
	// Confirmation is for a question that a check has put to a run's caller. Its grant needs only the scope
	// to invoke Graph, and is valid only where Confirmation is set. Any caller of Graph can get one,
	// so whoever verifies it must check that it names that run's caller.
	Confirmation bool `json:"confirmation,omitempty"`
}

// Grant returns the auth service's signed statement that this client made the
// decision. The client needs [ScopeDecide].
func (s *Source) Grant(ctx context.Context, d Decision) (string, error) {
	base, err := baseURL(s.credentials.AuthURL)
	if err != nil {
		return "", err
	}
	// The token names no callee because the auth service's name is not known
	// here. It goes nowhere else.
	return requestGrant(ctx, s.Client("", ScopeDecide), base, "", d)
}

// Grant is [Source.Grant] for a service that decides on behalf of its caller, with
// the caller's access token. If that token is for one graph, d.Graph must name it.
func (v *Verifier) Grant(ctx context.Context, accessToken string, d Decision) (string, error) {
	return requestGrant(ctx, v.cache.client, v.cache.base, accessToken, d)
}

// requestGrant sends accessToken, unless the client has its own.
func requestGrant(ctx context.Context, client *http.Client, base, accessToken string, d Decision) (string, error) {
	body, err := json.Marshal(d)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/grant", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	if accessToken != "" {
		req.Header.Set("Authorization", "Bearer "+accessToken)
	}
	resp, err := client.Do(req)
	if errors.Is(err, errRefused) || errors.Is(err, ErrUnavailable) {
		return "", errors.Unwrap(err) // It is about the access token, not about this URL.
	} else if err != nil {
		return "", fmt.Errorf("getting a grant: %w", unavailable(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("getting a grant: %w", statusError(resp.StatusCode, problem.Read(resp).Detail))
	}
	var answer struct {
		Grant string `json:"grant"`
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, 2*maxTokenBytes)).Decode(&answer); err != nil {
		return "", fmt.Errorf("reading a grant: %w", unavailable(err))
	}
	if !compact(answer.Grant) {
		return "", fmt.Errorf("%s answered without a grant: check the auth service's address", req.URL.Redacted())
	}
	return answer.Grant, nil
}

// VerifyGrant checks that raw is a grant for exactly the decision d, and returns
// the approver. It does not remember grants: the caller must let each approval
// be decided only once.
func (v *Verifier) VerifyGrant(ctx context.Context, raw string, d Decision) (Caller, error) {
	return v.VerifyGrantAt(ctx, raw, d, time.Now())
}

// VerifyGrantAt is [Verifier.VerifyGrant] for a grant that is known to have been
// handed in at an earlier time. It need only have been unexpired then.
func (v *Verifier) VerifyGrantAt(ctx context.Context, raw string, d Decision, at time.Time) (Caller, error) {
	audiences := []string{grantAudience}
	if d.Confirmation {
		audiences, d.Confirmation = append(audiences, confirmationAudience), false
	}
	c, err := v.verify(ctx, raw, grantType, at, audiences...)
	if err != nil {
		return Caller{}, err
	}
	if c.Decision != nil && c.Decision.Graph == "" {
		d.Graph = ""
	}
	if c.Decision == nil || *c.Decision != d {
		return Caller{}, errors.New("the grant is for another run, approval or decision")
	}
	return c.caller(), nil
}
