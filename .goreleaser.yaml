# Builds the weir command for Linux, macOS and Windows. See docs/maintaining.md.
version: 2
project_name: weir

builds:
  - main: ./cmd/weir
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # These leave out clients of Kubernetes and of xDS, which the embedded Temporal server links and never uses here.
    tags: [release, disable_grpc_modules]
    # weir version reads the tag from Go's own build information.
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides: [{goos: windows, formats: [zip]}]

checksum:
  name_template: checksums.txt

release:
  github: {owner: weir, name: weir}
  draft: true
