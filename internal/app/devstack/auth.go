package devstack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
)

var approver = authserver.Client{
	ID: local.Owner, Scopes: []string{token.ScopeDecide, gateway.ResumeScope, "temporal:read", "temporal:write", "temporal:admin"}, Clearance: security.UserIdentity,
}

// Approver returns the tokens of the approver of the stack that runs on folder.
func Approver(folder local.Folder, authURL string) (*token.Source, error) {
	return signIn(folder, authURL, approver.ID)
}

func signIn(folder local.Folder, authURL, client string) (*token.Source, error) {
	secret, err := folder.Secret(client)
	if err != nil {
		return nil, err
	}
	return token.NewSource(token.Credentials{AuthURL: authURL, ClientID: client, ClientSecret: secret}), nil
}

// peersOf returns the graphs that g calls.
func peersOf(g graph.Any) (peers []string) {
	for _, tool := range spec.Of(g).Tools {
		if tool.Peer != nil && !tool.Peer.A2A {
			peers = append(peers, tool.Peer.Graph)
		}
	}
	slices.Sort(peers)
	return slices.Compact(peers)
}

func clientOf(g graph.Any) string { return g.Name() + "-agent" }

// clientsOf returns a client for each graph that calls others, which may call
// only those. It may read any answer, since the answer's labels come with it.
func clientsOf(graphs []graph.Any) (clients []authserver.Client) {
	for _, g := range graphs {
		c := authserver.Client{ID: clientOf(g), Clearance: security.UserIdentity}
		for _, peer := range peersOf(g) {
			c.Scopes = append(c.Scopes, peer+":invoke")
		}
		if c.Scopes != nil {
			clients = append(clients, c)
		}
	}
	return clients
}

// registerClients ensures that the auth service has a key and these clients, and that the folder has their secrets.
func registerClients(folder local.Folder, clients []authserver.Client) error {
	if err := os.MkdirAll(folder.Path("secrets"), 0o700); err != nil {
		return err
	}
	// Two processes may join with the same graph at once.
	lock := flock.New(folder.Path("secrets", ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	auth, err := authserver.Open(folder.Path("auth"))
	if err != nil {
		return err
	}
	if _, err := auth.GenerateKey(); err != nil && !errors.Is(err, authserver.ErrExists) {
		return err
	}
	known, err := auth.Clients()
	if err != nil {
		return err
	}
	for _, c := range clients {
		path := folder.SecretFile(c.ID)
		secret, err := folder.Secret(c.ID)
		if errors.Is(err, fs.ErrNotExist) {
			if slices.ContainsFunc(known, func(k authserver.Client) bool { return k.ID == c.ID && !k.Revoked }) {
				return fmt.Errorf("the client %s exists, but its secret is not in %s: put it there, or run weir auth revoke --client %[1]s to have a new one made", c.ID, path)
			}
			secret = rand.Text() + rand.Text()
			err = writeSecret(path, secret)
		}
		if err == nil {
			err = auth.EnsureClient(c, secret)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// writeSecret leaves either the whole file or none, however the process ends.
func writeSecret(path, secret string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(secret + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func (s *Stack) serveAuth(p *serve.Server) error {
	auth, err := authserver.Open(s.config.Folder.Path("auth"))
	if err != nil {
		return err
	}
	handler, err := authserver.NewHandler(auth, authserver.Config{URL: p.URL, API: s.Agents, Logger: s.config.Logger})
	if err == nil {
		s.serve(p, handler)
	}
	return err
}

// verify makes the verifier. It outlives ctx, since steps that are finishing still need it.
func (s *Stack) verify(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s.onClose(func() error { cancel(); return nil })
	s.verifier, err = token.NewVerifier(ctx, token.VerifierConfig{AuthURL: s.Auth, Logger: s.config.Logger})
	return err
}
