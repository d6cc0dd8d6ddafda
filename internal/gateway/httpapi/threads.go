package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security/token"
)

const maxPage = 100

// pageOf reads the parameters offset and limit.
func pageOf(r *http.Request) (store.Page, error) {
	offset, badOffset := strconv.ParseUint(cmp.Or(r.URL.Query().Get("offset"), "0"), 10, 31)
	limit, badLimit := strconv.ParseUint(cmp.Or(r.URL.Query().Get("limit"), "20"), 10, 31)
	if badOffset != nil || badLimit != nil || limit < 1 || limit > maxPage {
		return store.Page{}, problem.New(http.StatusBadRequest, fmt.Sprintf("offset is a whole number from 0, and limit one from 1 to %d", maxPage))
	}
	return store.Page{Offset: int(offset), Limit: int(limit)}, nil
}

func (a api) threads(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	page, err := pageOf(r)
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
	page, err := pageOf(r)
	if err != nil {
		return err
	}
	thread, err := a.Thread(r.Context(), caller, r.PathValue("thread"), page)
	if err == nil {
		WriteJSON(w, http.StatusOK, thread)
	}
	return err
}
