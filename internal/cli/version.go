package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

type versions struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Temporal string `json:"temporal"`
}

func readVersions() versions {
	v := versions{Go: runtime.Version()}
	if build, ok := debug.ReadBuildInfo(); ok {
		v.Version = build.Main.Version
		for _, module := range build.Deps {
			if module.Path == "go.temporal.io/server" {
				v.Temporal = module.Version
			}
		}
	}
	return v
}

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of Weir, Go and the embedded Temporal",
		Example: "  weir version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := readVersions()
			return a.emit(v, func() { a.out.line("weir %s (%s, Temporal %s)", v.Version, v.Go, v.Temporal) })
		},
	}
}
