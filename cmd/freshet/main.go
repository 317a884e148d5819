// Freshet acquires data in real time: it stages records durably, transforms them, and activates them exactly once into
// stores that can be queried with SQL.
package main

import (
	"os"

	"freshet/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
