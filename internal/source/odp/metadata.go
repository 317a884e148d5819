package odp

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/source"
)

// The properties that say what a row does. They become its mode, and no fields.
const (
	changeMode = "ODQ_CHANGEMODE"
	counter    = "ODQ_ENTITYCNTR"
)

// Metadata is what a service says about itself.
type Metadata struct {
	XMLName   xml.Name     `xml:"Edmx"`
	Version   string       `xml:"Version,attr"`
	Types     []entityType `xml:"DataServices>Schema>EntityType"`
	Sets      []entitySet  `xml:"DataServices>Schema>EntityContainer>EntitySet"`
	Functions []named      `xml:"DataServices>Schema>EntityContainer>FunctionImport"`
}

type named struct {
	Name string `xml:"Name,attr"`
}

type entitySet struct {
	named
	Type     string `xml:"EntityType,attr"`
	Tracking string `xml:"change-tracking,attr"`
}

type entityType struct {
	named
	Key        []named    `xml:"Key>PropertyRef"`
	Properties []property `xml:"Property"`
}

type property struct {
	named
	Type      string `xml:"Type,attr"`
	Precision string `xml:"Precision,attr"`
	Scale     string `xml:"Scale,attr"`
	Display   string `xml:"display-format,attr"`
	Role      string `xml:"aggregation-role,attr"`
}

func (s *service) metadata(ctx context.Context) (*Metadata, error) {
	const remedy = "the url has to be that of the service, as in https://host/sap/opu/odata/sap/ZSALES_SRV"
	m := &Metadata{}
	err := s.get(ctx, call{address: s.at("$metadata"), accept: "application/xml", patience: patienceForMetadata}, func(body io.Reader) error {
		decoder := xml.NewDecoder(io.LimitReader(body, 64<<20))
		if decoder.CharsetReader = charset.NewReaderLabel; decoder.Decode(m) != nil {
			return problem.New(problem.Conflict, "the answer is not OData's metadata, and may be a logon page; %s", remedy)
		} else if strings.HasPrefix(m.Version, "4") {
			return problem.New(problem.Unsupported, "the service speaks OData v4, and ODP's are v2; %s", remedy)
		}
		return nil
	})
	if hasStatus(err, http.StatusNotFound, http.StatusBadRequest) {
		err = fmt.Errorf("%w; %s", err, remedy)
	} else if hasStatus(err, http.StatusUnauthorized, http.StatusForbidden) {
		err = fmt.Errorf("%w; %s", err, checkLogon)
	}
	return m, err
}

const checkLogon = "check the connection's credentials and client, and that the user may call the service"

func (m *Metadata) typeOf(set string) (entitySet, entityType) {
	for _, s := range m.Sets {
		for _, t := range m.Types {
			if s.Name == set && strings.HasSuffix("."+s.Type, "."+t.Name) {
				return s, t
			}
		}
	}
	return entitySet{}, entityType{}
}

func (m *Metadata) has(set, name string) bool {
	_, t := m.typeOf(set)
	return slices.ContainsFunc(t.Properties, func(p property) bool { return p.Name == name })
}

// EntitySets lists those that have data, and not tokens.
func (m *Metadata) EntitySets() (names []string) {
	for _, set := range m.Sets {
		if !m.has(set.Name, "DeltaToken") {
			names = append(names, set.Name)
		}
	}
	return names
}

// linksOf names the set that lists a set's tokens, or gives "".
func (m *Metadata) linksOf(set string) string {
	var names []string
	for _, s := range m.Sets {
		if m.has(s.Name, "DeltaToken") {
			names = append(names, s.Name)
		}
	}
	return companion(names, "DeltaLinksOf", "Of", set)
}

// terminator names the function that ends a subscription.
func (m *Metadata) terminator(set string) string {
	const prefix = "TerminateDeltasFor"
	var names []string
	for _, f := range m.Functions {
		names = append(names, f.Name)
	}
	return cmp.Or(companion(names, prefix, "TDeltFor", set), prefix+set)
}

// companion finds the name that SAP has made from a set's. Where that would be too long, the prefix is shortened and
// the set's own is left out, as in TDeltFor0MAT_PLANT_ATTR for AttrOf0MAT_PLANT_ATTR.
func companion(names []string, prefix, short, set string) string {
	_, provider, _ := strings.Cut(set, "Of")
	if slices.Contains(names, prefix+set) {
		return prefix + set
	}
	for _, name := range names {
		if _, rest, found := strings.Cut(name, short); found && provider != "" && (rest == set || rest == provider) {
			return name
		}
	}
	return ""
}

// Table describes the selected properties of an entity set, or all if none is.
func (m *Metadata) Table(name string, selected []string) project.Table {
	set, t := m.typeOf(name)
	if set.Name == "" {
		return project.Table{Missing: true, Unusable: problem.Unknown("entity set", name, m.EntitySets()).Error()}
	}
	table := project.Table{Name: name, Deltas: set.Tracking == "true" || m.linksOf(name) != ""}
	var names []string
	for _, p := range t.Properties {
		names = append(names, p.Name)
		if p.Name != changeMode && p.Name != counter && (selected == nil || slices.Contains(selected, p.Name)) {
			table.Columns = append(table.Columns, p.column())
		}
	}
	for _, one := range selected {
		if !slices.Contains(names, one) {
			return project.Table{Unusable: fmt.Sprintf("select names %q, which %s does not have%s", one, name, problem.Suggest(one, names))}
		}
	}
	table.Key = businessKey(t, table)
	return table
}

// businessKey gives nil for a key that SAP has made of whatever the rows have, so that each change would be a new row.
func businessKey(t entityType, table project.Table) (key []string) {
	for _, part := range t.Key {
		column, ok := table.Column(part.Name)
		if !ok || column.Figure && !column.Type.IsInteger() || column.Type.Kind == record.JSON {
			return nil
		}
		key = append(key, column.Name)
	}
	all := slices.DeleteFunc(slices.Clone(t.Properties), func(p property) bool { return p.Name == changeMode || p.Name == counter })
	if len(key) == len(all) && len(key) > 1 {
		return nil
	}
	return key
}

var kinds = map[string]record.Kind{
	"Edm.String": record.Text, "Edm.Boolean": record.Boolean, "Edm.Guid": record.UUID, "Edm.Binary": record.Bytes,
	"Edm.Byte": record.SmallInt, "Edm.SByte": record.SmallInt, "Edm.Int16": record.SmallInt, "Edm.Int32": record.Integer,
	"Edm.Int64": record.BigInt, "Edm.Single": record.Double, "Edm.Double": record.Double,
	edmDateTime: record.Timestamp, edmInstant: record.TimestampTZ, edmTime: record.Time,
}

func (p property) column() project.Column {
	t := record.Type{Kind: cmp.Or(kinds[p.Type], record.JSON)}
	precision, _ := strconv.Atoi(p.Precision) // either may be left out
	scale, _ := strconv.Atoi(p.Scale)
	switch {
	case p.Type == edmDateTime && p.Display == "Date":
		t.Kind = record.Date
	case p.Type != "Edm.Decimal":
	case precision < 1 || precision > record.MaxPrecision || scale < 0 || scale > precision:
		t = source.Decimal(0, scale)
	default:
		t = record.Type{Kind: record.Decimal, Precision: precision, Scale: scale}
	}
	isStamp := p.Role == "" && (precision == 21 && scale == 7 || precision == 15 && scale == 0)
	return project.Column{Name: p.Name, Type: t, Native: p.Type, Figure: t.IsNumber() && p.Role != "dimension" && !isStamp}
}
