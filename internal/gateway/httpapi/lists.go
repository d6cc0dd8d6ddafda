package httpapi

import (
	"net/http"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/security/token"
)

func (a api) runs(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	query, page, err := listQuery(r, "status", "tag", "thread", "after")
	if err != nil {
		return err
	}
	filter := gateway.RunFilter{Tags: query["tag"], Thread: query.Get("thread"), After: query.Get("after"), Limit: page.Limit}
	for _, status := range query["status"] {
		filter.Status = append(filter.Status, wire.Status(status))
	}
	list, err := a.Runs(r.Context(), caller, filter)
	if err == nil {
		WriteJSON(w, http.StatusOK, list)
	}
	return err
}

func (a api) forget(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	query, err := queryOf(r, "tag")
	if err != nil {
		return err
	}
	ids, err := a.Forget(r.Context(), caller, query["tag"])
	if err == nil {
		WriteJSON(w, http.StatusOK, map[string][]string{"forgotten": ids})
	}
	return err
}

func (a api) threads(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	_, page, err := listQuery(r, "offset")
	if err != nil {
		return err
	}
	threads, err := a.Threads(r.Context(), caller, page)
	if err == nil {
		WriteJSON(w, http.StatusOK, map[string][]gateway.Thread{"threads": threads})
	}
	return err
}

func (a api) thread(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	_, page, err := listQuery(r, "offset")
	if err != nil {
		return err
	}
	thread, err := a.Thread(r.Context(), caller, r.PathValue("thread"), page)
	if err == nil {
		WriteJSON(w, http.StatusOK, thread)
	}
	return err
}
