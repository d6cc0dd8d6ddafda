package httpapi

import (
	"net/http"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security/token"
)

func (a api) answerQuestion(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	var sent struct {
		ID     string  `json:"id"`
		Answer *string `json:"answer"`
	}
	if spec.DecodeStrictly(gateway.Body(r), &sent) != nil || sent.Answer == nil {
		return problem.New(http.StatusUnprocessableEntity, `the body is an object with two strings: the question's "id", and the "answer"`)
	}
	if err := a.Answer(r.Context(), caller, r.PathValue("id"), sent.ID, *sent.Answer); err != nil {
		return err
	}
	return a.answer(r.Context(), w, caller, r.PathValue("id"), waitFor(r, defaultWait), wire.Running)
}

func (a api) sendEvent(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	if err := a.SendEvent(r.Context(), caller, r.PathValue("id"), r.PathValue("name"), r.Header.Get("Idempotency-Key"), gateway.Body(r)); err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}
