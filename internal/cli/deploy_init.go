package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security/authserver"
)

// The files under a deployment's folder. Each subfolder is a volume, which only
// the services that need it mount.
const (
	adminPassword    = "postgres/password"
	temporalPassword = "temporal/password"
	storeURL         = "store/url"
)

func deployCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "deploy",
		Short:   "Prepare a deployment's secrets and databases, as docker-compose.yml does",
		Example: "  weir deploy secrets /secrets --postgres postgres:5432\n  weir deploy databases /secrets",
	}
	var postgres, renew, namespace string
	secrets := &cobra.Command{
		Use: "secrets FOLDER", Args: cobra.ExactArgs(1),
		Short:   "Make the signing key, the agents' secrets and the database passwords that are missing",
		Example: "  weir deploy secrets /secrets --postgres postgres:5432",
		RunE: func(_ *cobra.Command, args []string) error {
			if err := makeSecrets(args[0], postgres, renew, namespace); err != nil {
				return err
			}
			return a.emit(map[string]string{"folder": args[0]}, func() { a.out.line("The secrets are in %s.", args[0]) })
		},
	}
	secrets.Flags().StringVar(&postgres, "postgres", "postgres:5432", "the `HOST:PORT` of PostgreSQL, for the store's URL")
	secrets.Flags().StringVar(&renew, "renew", "", "give this `CLIENT` a new secret")
	secrets.Flags().StringVar(&namespace, "temporal-namespace", "", "let the agents, and a client for the console, write to this `NAMESPACE` of a Temporal that asks for tokens")
	cmd.AddCommand(secrets, temporalProxyCommand(a), &cobra.Command{
		Use: "databases FOLDER", Args: cobra.ExactArgs(1),
		Short:   "Give the store and Temporal each a PostgreSQL role and databases of its own",
		Example: "  weir deploy databases /secrets",
		RunE: func(cmd *cobra.Command, args []string) error {
			made, err := makeDatabases(cmd.Context(), a.logger(slog.LevelInfo), args[0])
			if err != nil {
				return err
			}
			return a.emit(made, func() { a.out.line("The databases are ready: %s.", strings.Join(made, ", ")) })
		},
	})
	return cmd
}

func makeSecrets(dir, postgres, renew, namespace string) error {
	clients := slices.DeleteFunc(slices.Clone(shipped.Clients), func(c authserver.Client) bool {
		return c.ID != shipped.ClientOf("booking") && c.ID != shipped.ClientOf("search") // Only these have a service and a volume.
	})
	if namespace != "" {
		clients = append(clients, authserver.Client{ID: "console"})
		for i, c := range clients {
			clients[i].Scopes = slices.Concat(c.Scopes, []string{"temporal:" + namespace + ":write"})
		}
	}
	if renew != "" && !slices.ContainsFunc(clients, func(c authserver.Client) bool { return c.ID == renew }) {
		return usagef("--renew takes the client of a shipped agent, such as %s; for another, use weir auth", clients[0].ID)
	}
	store := url.URL{Scheme: "postgres", User: url.UserPassword("weir", rand.Text()), Host: postgres, Path: "/weir"}
	for name, value := range map[string]string{adminPassword: rand.Text(), temporalPassword: rand.Text(), storeURL: store.String()} {
		if _, err := ensureSecret(filepath.Join(dir, name), value); err != nil {
			return err
		}
	}
	folder, err := authserver.Open(filepath.Join(dir, "auth"))
	if err != nil {
		return err
	}
	if _, err := folder.GenerateKey(); err != nil && !errors.Is(err, authserver.ErrExists) {
		return err
	}
	for _, c := range clients {
		path := filepath.Join(dir, c.ID, "secret")
		if c.ID == renew {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
		secret, err := ensureSecret(path, rand.Text()+rand.Text())
		if err == nil {
			err = folder.EnsureClient(c, secret)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readSecret(path string) (string, error) {
	data, err := text.ReadFile(path, 4<<10)
	secret := strings.TrimSpace(string(data))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty: restore it from a backup", path)
	}
	return secret, err
}

// ensureSecret returns what the file holds, after writing fresh to it if it is missing.
func ensureSecret(path, fresh string) (string, error) {
	if secret, err := readSecret(path); !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(fresh + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	return fresh, os.Rename(draft.Name(), path)
}

func makeDatabases(ctx context.Context, logger *slog.Logger, dir string) (names []string, err error) {
	secrets := map[string]string{}
	for _, name := range []string{adminPassword, temporalPassword, storeURL} {
		if secrets[name], err = readSecret(filepath.Join(dir, name)); err != nil {
			return nil, fmt.Errorf("%w; run weir deploy secrets first", err)
		}
	}
	store, err := pgx.ParseConfig(secrets[storeURL])
	if err != nil {
		return nil, fmt.Errorf("%s is not a PostgreSQL URL", filepath.Join(dir, storeURL))
	}
	admin := store.Copy()
	admin.User, admin.Password, admin.Database = "postgres", secrets[adminPassword], "postgres"
	conn, err := serve.Await(ctx, logger, func(ctx context.Context) (*pgx.Conn, error) { return pgx.ConnectConfig(ctx, admin) })
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)

	for _, db := range []struct{ name, owner, password string }{
		{store.Database, store.User, store.Password},
		{"temporal", "temporal", secrets[temporalPassword]},
		{"temporal_visibility", "temporal", secrets[temporalPassword]},
	} {
		// These statements take no parameters, so PostgreSQL itself quotes their words.
		var statements []string
		err := conn.QueryRow(ctx, `SELECT array_remove(ARRAY[
			CASE WHEN NOT EXISTS (SELECT FROM pg_roles WHERE rolname = $2::text) THEN format('CREATE ROLE %I', $2) END,
			format('ALTER ROLE %I LOGIN PASSWORD %L', $2, $3::text),
			CASE WHEN NOT EXISTS (SELECT FROM pg_database WHERE datname = $1::text) THEN format('CREATE DATABASE %I OWNER %I', $1, $2) END,
			format('REVOKE ALL ON DATABASE %I FROM PUBLIC', $1)], NULL)`, db.name, db.owner, db.password).Scan(&statements)
		for i := 0; err == nil && i < len(statements); i++ {
			_, err = conn.Exec(ctx, statements[i])
		}
		if err != nil {
			return nil, fmt.Errorf("prepare the database %s: %w", db.name, err)
		}
		names = append(names, db.name)
	}
	return names, nil
}
