// Package examples has the projects that the commands init and demo write.
package examples

import _ "embed"

// Smallest is one source, one transfer and one store.
//
//go:embed smallest/freshet.yaml
var Smallest []byte

// TravelAgency is the demo's project.
//
//go:embed travel-agency/freshet.yaml
var TravelAgency []byte
