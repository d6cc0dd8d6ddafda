package console

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// pages has a template for each file in pages/, by its name.
var pages = func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"visible": text.Visible, "lines": visibleLines, "relative": relative, "join": strings.Join, "plural": plural,
		"runPath": runPath, "maxNote": func() int { return maxNote },
	}).ParseFS(files, "pages/layout.html", "pages/parts/*.html"))
	all := map[string]*template.Template{}
	paths, _ := fs.Glob(files, "pages/*.html") // The pattern is valid.
	for _, file := range paths {
		all[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, file))
	}
	return all
}()

func runPath(id string) string { return "/runs/" + url.PathEscape(id) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// A visit is one request, and who made it if they are signed in.
type visit struct {
	w      http.ResponseWriter
	r      *http.Request
	source *token.Source
	Who    token.Caller
}

func (v *visit) cleared(l security.Label) bool { return security.Cleared(v.Who.Clearance, l) }

func (v *visit) signer() wire.Signer {
	return wire.Signer{Subject: v.Who.Subject, Name: v.Who.Name, Roles: v.Who.Roles}
}

func (c *Console) store() *store.Store { return store.Of(c.config.Client) }

// whole reports whether the visitor asked for a page with nothing left out.
func (v *visit) whole() bool { return v.r.URL.Query().Has("whole") }

func (c *Console) render(v *visit, status int, name string, page any) {
	var body bytes.Buffer
	err := pages[name].Execute(&body, struct {
		Who  token.Caller
		Name string
		Page any
	}{v.Who, name, page})
	if err != nil {
		c.config.Logger.ErrorContext(v.r.Context(), "a page could not be made", "page", name, "error", err)
		http.Error(v.w, "The page could not be made.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // A failed write means that the browser has gone.
}

// A refusal is an error page, which says why the page that was asked for is not shown.
type refusal struct {
	Status      int
	Title, Text string
}

func (r refusal) Error() string { return r.Text }

func (c *Console) fail(v *visit, err error) {
	page := c.explain(v, err)
	c.render(v, page.Status, "message", page)
}

// explain returns what a visitor is told of an error.
func (c *Console) explain(v *visit, err error) refusal {
	page, known := errors.AsType[refusal](err)
	switch {
	case known:
	case errors.Is(err, starter.ErrNotFound):
		page = refusal{http.StatusNotFound, "Not found", "There is no such approval, run or page."}
	case errors.Is(err, token.ErrUnavailable):
		page = refusal{http.StatusServiceUnavailable, "The auth service is unavailable", "Nothing was decided. Try again shortly."}
	default:
		if v.r.Context().Err() == nil {
			c.config.Logger.WarnContext(v.r.Context(), "a request to the inbox failed", "error", err)
		}
		page = refusal{http.StatusServiceUnavailable, "Temporal or the store is unavailable", "That did not get through. Try again shortly; the inbox's log has the cause."}
	}
	return page
}

// relative says how far a time is from now: "3 min ago", "in 2 days".
func relative(t time.Time) string {
	d := time.Until(t)
	var span string
	switch abs := d.Abs(); {
	case abs < time.Minute && d <= 0:
		return "just now"
	case abs < time.Minute:
		span = "under a minute"
	case abs < time.Hour:
		span = fmt.Sprintf("%d min", abs/time.Minute)
	case abs < 96*time.Hour:
		span = fmt.Sprintf("%d h", abs/time.Hour)
	default:
		span = fmt.Sprintf("%d days", abs/(24*time.Hour))
	}
	if d > 0 {
		return "in " + span
	}
	return span + " ago"
}
