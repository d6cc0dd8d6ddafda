package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql"
	"go.temporal.io/server/common/resolver"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/schema"
	postgresschema "go.temporal.io/server/schema/postgresql/v12"
	sqliteschema "go.temporal.io/server/schema/sqlite"

	"github.com/weir/weir/internal/engine/wire"
)

// startPostgres starts a PostgreSQL with its default durability, and with the databases weir, temporal and visibility.
func (l *lab) startPostgres(ctx context.Context, settings string) (player, error) {
	initdb, err := exec.LookPath("initdb")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		initdb = debian[len(debian)-1]
	} else if err != nil {
		return player{}, fmt.Errorf("install PostgreSQL: %w", err)
	}
	data := filepath.Join(os.TempDir(), "weir-bench-"+wire.NewID())
	run := func(ctx context.Context, program string, args ...string) error {
		args = append([]string{filepath.Join(filepath.Dir(initdb), program), "--pgdata", data}, args...)
		if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
			args = append([]string{"runuser", "-u", "postgres", "--"}, args...)
		}
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir = os.TempDir()
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", program, err, out)
		}
		return nil
	}
	l.later(func() {
		_, _ = run(context.WithoutCancel(ctx), "pg_ctl", "--mode", "immediate", "stop"), os.RemoveAll(data)
	})
	secret, port := filepath.Join(os.TempDir(), "weir-bench-"+wire.NewID()), freeport.MustGetFreePort()
	defer os.Remove(secret)
	password := wire.NewID()
	if err := errors.Join(
		os.WriteFile(secret, []byte(password), 0o644), //nolint:gosec // The user postgres reads it, and it is gone in a moment.
		run(ctx, "initdb", "--username", "postgres", "--auth", "scram-sha-256", "--pwfile", secret, "--encoding", "UTF8", "--no-locale", "--no-sync"),
		run(ctx, "pg_ctl", "--log", filepath.Join(data, "log"), "--options", fmt.Sprintf("-h 127.0.0.1 -p %d -k %s -c max_connections=300 %s", port, data, settings), "start"),
	); err != nil {
		return player{}, err
	}
	lock, err := os.ReadFile(filepath.Join(data, "postmaster.pid"))
	line, _, _ := strings.Cut(string(lock), "\n")
	server := player{address: fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/", password, port)}
	server.pid, _ = strconv.Atoi(line)
	for _, name := range []string{"weir", "temporal", "visibility"} {
		err = errors.Join(err, execSQL(ctx, server.address+"postgres", "CREATE DATABASE "+name))
	}
	return server, err
}

func execSQL(ctx context.Context, database, statements string) error {
	conn, err := pgx.Connect(ctx, database)
	if err == nil {
		_, err = conn.Exec(ctx, statements)
		err = errors.Join(err, conn.Close(ctx))
	}
	return err
}

// temporalDatabases gives a PostgreSQL Temporal's schemas, and the default namespace.
func temporalDatabases(ctx context.Context, server string) (*config.Persistence, error) {
	at, err := pgx.ParseConfig(server)
	if err != nil {
		return nil, err
	}
	p := &config.Persistence{DefaultStore: "temporal", VisibilityStore: "visibility", NumHistoryShards: 16, DataStores: map[string]config.DataStore{}}
	for name, version := range map[string]string{"temporal": postgresschema.Version, "visibility": postgresschema.VisibilityVersion} {
		db := &config.SQL{
			PluginName: postgresql.PluginNamePGX, DatabaseName: name, User: at.User, Password: at.Password,
			ConnectAddr: fmt.Sprint(at.Host, ":", at.Port), ConnectProtocol: "tcp", MaxConns: 20, MaxIdleConns: 20,
		}
		p.DataStores[name] = config.DataStore{SQL: db}
		tables, err := fs.ReadFile(schema.Assets(), "postgresql/v12/"+name+"/schema.sql")
		if err != nil {
			return nil, err
		}
		admin, err := sql.NewSQLAdminDB(sqlplugin.DbKindUnknown, db, resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(execSQL(ctx, server+name, string(tables)), admin.CreateSchemaVersionTables(), admin.UpdateSchemaVersion(name, version, version), admin.Close()); err != nil {
			return nil, err
		}
	}
	keyword := enums.INDEXED_VALUE_TYPE_KEYWORD
	namespace, err := sqliteschema.NewNamespaceConfig("active", client.DefaultNamespace, false, map[string]enums.IndexedValueType{
		wire.StatusAttribute: keyword, wire.IntegrityAttribute: keyword, wire.ConfidentialityAttribute: keyword,
	})
	if err != nil {
		return nil, err
	}
	return p, sqliteschema.CreateNamespaces(p.DataStores["temporal"].SQL, namespace) // It works on any SQL database.
}
