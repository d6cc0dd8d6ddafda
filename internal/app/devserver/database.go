package devserver

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/resolver"
	schema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	databaseFile = "temporal.db"
	// Each file has one connection, and listing runs would hold up their steps on a shared one.
	visibilityFile = "temporal-visibility.db"
	// retention is how long the history of a finished run is kept.
	retention = 10 * 365 * 24 * time.Hour
	// Temporal has no migrations for SQLite, so a file of another version is refused.
	schemaVersion = schema.Version + "/" + schema.VisibilityVersion
)

func prepareDatabases(dir string) (config.Persistence, error) {
	p := config.Persistence{DefaultStore: databaseFile, VisibilityStore: visibilityFile, NumHistoryShards: 1, DataStores: map[string]config.DataStore{}}
	for _, file := range []string{databaseFile, visibilityFile} {
		db, err := prepareDatabase(dir, file)
		if err != nil {
			return p, err
		}
		p.DataStores[file] = config.DataStore{SQL: db}
	}
	return p, nil
}

// prepareDatabase makes whatever is missing of the folder, the file, the schema
// and the namespace. Each step is atomic, so a kill at any point does no harm.
func prepareDatabase(dir, file string) (*config.SQL, error) {
	path, err := filepath.Abs(filepath.Join(dir, file))
	if err != nil {
		return nil, err
	}
	db := &config.SQL{
		PluginName: sqlite.PluginName,
		// Temporal pastes this into a file: URI.
		DatabaseName: (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath(),
		ConnectAttributes: map[string]string{
			"journal_mode": "wal",
			"synchronous":  "FULL",
			"busy_timeout": "10000",
		},
		// The transaction in ensureSchema works only if there is a single connection.
		MaxConns: 1,
	}
	if err = ensureFile(path); err == nil {
		err = ensureSchema(db)
	}
	if err == nil && file == databaseFile {
		err = ensureNamespace(db)
	}
	if err != nil {
		return nil, fmt.Errorf("open Temporal's database %s: %w", path, err)
	}
	return db, nil
}

// ensureFile creates the file for its owner alone. SQLite would make it readable by all.
func ensureFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func ensureSchema(cfg *config.SQL) error {
	db, err := sql.NewSQLAdminDB(sqlplugin.DbKindUnknown, cfg, resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
	if err != nil {
		return err
	}
	defer db.Close()

	tables, err := db.ListTables(databaseFile)
	if err != nil {
		return err
	}
	if len(tables) == 0 {
		if err := createSchema(db); err != nil {
			return errors.Join(err, db.Exec("ROLLBACK"))
		}
	}
	version, err := db.ReadSchemaVersion(databaseFile)
	if err != nil {
		return fmt.Errorf("no schema version (%w): if Weir did not make this file, move it away", err)
	}
	if version != schemaVersion {
		return fmt.Errorf("its schema is version %q and this build needs %q: finish its runs with the build that made it, or use another folder", version, schemaVersion)
	}
	return nil
}

func createSchema(db sqlplugin.AdminDB) error {
	if err := db.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if err := schema.SetupSchemaOnDB(db); err != nil {
		return err
	}
	if err := db.CreateSchemaVersionTables(); err != nil {
		return err
	}
	if err := db.UpdateSchemaVersion(databaseFile, schemaVersion, schemaVersion); err != nil {
		return err
	}
	return db.Exec("COMMIT")
}

func ensureNamespace(db *config.SQL) error {
	ns, err := schema.NewNamespaceConfig(clusterName, namespace, false, map[string]enums.IndexedValueType{
		"WeirStatus":          enums.INDEXED_VALUE_TYPE_KEYWORD,
		"WeirIntegrity":       enums.INDEXED_VALUE_TYPE_KEYWORD,
		"WeirConfidentiality": enums.INDEXED_VALUE_TYPE_KEYWORD,
	})
	if err != nil {
		return err
	}
	ns.Detail.Config.Retention = durationpb.New(retention)
	return schema.CreateNamespaces(db, ns)
}
