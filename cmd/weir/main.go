// Command weir runs graphs durably, and is how people follow them and decide
// what they wait for. Start with "weir help".
package main

import "github.com/weir/weir/internal/cli"

func main() { cli.Main() }
