package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/app/signin"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security/token"
)

// A loginFile is the path at which the user's refresh token for one auth service is kept.
type loginFile string

func loginAt(authURL string) (loginFile, error) {
	dir, err := os.UserConfigDir()
	return loginFile(filepath.Join(dir, "weir", "login-"+wire.Digest(strings.TrimRight(authURL, "/"))[:16])), err
}

// currentLogin returns the auth service that is in use, and the file for it.
func currentLogin() (address string, file loginFile, err error) {
	if address, err = authURL(); err != nil {
		return "", "", err
	} else if address == "" {
		return "", "", usagef("set WEIR_AUTH_URL to the auth service, or start weir dev")
	}
	file, err = loginAt(address)
	return address, file, err
}

func (f loginFile) exists() bool {
	_, err := os.Stat(string(f))
	return !errors.Is(err, fs.ErrNotExist)
}

// replace saves the token that next returns, whole or not at all, while no other command uses the file.
func (f loginFile) replace(ctx context.Context, next func() (string, error)) error {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return err
	}
	lock := flock.New(string(f) + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	refresh, err := next()
	if err == nil {
		err = os.WriteFile(string(f)+".new", []byte(refresh+"\n"), 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(string(f)+".new", string(f))
}

// Renew makes the file a [token.Login].
func (f loginFile) Renew(ctx context.Context, trade func(string) (string, error)) error {
	err := f.replace(ctx, func() (string, error) {
		refresh, err := text.ReadFile(string(f), 16<<10)
		if err != nil {
			return "", err
		}
		return trade(strings.TrimSpace(string(refresh)))
	})
	if err != nil && !errors.Is(err, token.ErrUnavailable) {
		err = fmt.Errorf("%w; run weir login, or weir logout", err)
	}
	return err
}

func loginCommand(a *app) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use: "login", Args: cobra.NoArgs,
		Short: "Sign in through your company's identity provider",
		Long: `Sign in through your company's identity provider.

For twelve hours, your decisions are then signed with your name and roles, and runs
know that you started them. WEIR_CLIENT_ID, if it is set, takes its place.`,
		Example: "  WEIR_AUTH_URL=https://auth.example.com weir login",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			address, file, err := currentLogin()
			if err != nil {
				return err
			}
			refresh, err := a.signIn(ctx, address, port)
			if err != nil {
				return err
			}
			if err := file.replace(ctx, func() (string, error) { return refresh, nil }); err != nil {
				return err
			}
			me, err := whoAmI(ctx, token.NewSource(token.Credentials{AuthURL: address, Login: file}))
			if err != nil {
				return err
			}
			return a.emit(struct {
				Subject   string   `json:"subject"`
				Name      string   `json:"name"`
				Roles     []string `json:"roles"`
				Scopes    []string `json:"scopes"`
				Clearance string   `json:"clearance"`
			}{me.Subject, me.Name, append([]string{}, me.Roles...), me.Scopes, me.Clearance.String()}, func() {
				a.out.line("Signed in as %s.", wire.Signer{Subject: me.Subject, Name: me.Name})
				a.out.line("Roles      %s\nScopes     %s\nClearance  %s", orDash(me.Roles...), orDash(me.Scopes...), me.Clearance)
			})
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 8250, "the browser comes back to http://127.0.0.1:`PORT`/callback, which the provider must allow")
	return cmd
}

// signIn has the user open the provider's page, waits for their browser to come back, and returns a refresh token.
func (a *app) signIn(ctx context.Context, authURL string, port uint16) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", usagef("%w; choose another --port", err)
	}
	defer listener.Close()
	service := signin.Service{AuthURL: authURL, Callback: "http://" + listener.Addr().String() + "/callback"}
	attempt, page, err := service.Begin(ctx)
	if err != nil {
		return "", err
	}
	a.log.line("Open this in a browser on this machine:\n\n  %s\n", page)

	type outcome struct {
		refresh string
		err     error
	}
	done := make(chan outcome, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refresh, err := service.Finish(ctx, attempt, r.URL.Query())
		if errors.Is(err, signin.ErrOtherAttempt) { // Any page can send this, so it does not end the wait.
			http.Error(w, "You are not signed in: "+err.Error()+".", http.StatusBadRequest)
			return
		}
		message := "You are signed in, and can close this page."
		if err != nil {
			message = "You are not signed in. The terminal says why."
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(message))) // The server closes as soon as it has the outcome.
		_, _ = io.WriteString(w, message)
		_ = http.NewResponseController(w).Flush()
		select {
		case done <- outcome{refresh, err}:
		default:
		}
	})}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()
	select {
	case o := <-done:
		return o.refresh, o.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func logoutCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "logout", Args: cobra.NoArgs,
		Short:   "Forget the sign-in of weir login",
		Example: "  weir logout",
		RunE: func(*cobra.Command, []string) error {
			address, file, err := currentLogin()
			if err != nil {
				return err
			}
			if err := os.Remove(string(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return a.emit(map[string]string{"signed_out": address}, func() { a.out.line("Signed out of %s.", address) })
		},
	}
}
