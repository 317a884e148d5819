package duckdb

import (
	"context"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2"

	"freshet/internal/warehouse"
)

// Parameters implements warehouse.Engine. DuckDB stops inferring at the first parameter that it cannot infer.
func (e *Engine) Parameters(ctx context.Context, query string) (types []warehouse.Column, err error) {
	if err := warehouse.CheckText(query); err != nil {
		return nil, err
	}
	err = e.withReader(ctx, func(s session) error {
		return s.in.notice(s.conn.Raw(func(conn any) error {
			var statement bindings.PreparedStatement
			defer bindings.DestroyPrepare(&statement)
			if bindings.Prepare(conn.(directConn).handle, query, &statement) == bindings.StateError {
				return &duckdb.Error{Msg: bindings.PrepareError(statement)}
			}
			for i := range bindings.NParams(statement) {
				types = append(types, describeColumn("", nameOf(bindings.ParamLogicalType(statement, i+1))))
			}
			return nil
		}))
	})
	return types, blame(err)
}

// parameterTypes names the widest type of each family, so that DuckDB rounds no value to fit the column beside it.
var parameterTypes = map[bindings.Type]string{
	bindings.TypeBoolean: "boolean", bindings.TypeTinyInt: "smallint", bindings.TypeUTinyInt: "smallint",
	bindings.TypeSmallInt: "smallint", bindings.TypeUSmallInt: "integer", bindings.TypeInteger: "integer",
	bindings.TypeUInteger: "bigint", bindings.TypeBigInt: "bigint", bindings.TypeUBigInt: "hugeint",
	bindings.TypeHugeInt: "hugeint", bindings.TypeDecimal: "hugeint", bindings.TypeFloat: "double", bindings.TypeDouble: "double",
	bindings.TypeVarchar: "text", bindings.TypeBlob: "blob", bindings.TypeUUID: "uuid", bindings.TypeDate: "date",
	bindings.TypeTime: "time", bindings.TypeTimestamp: "timestamp", bindings.TypeTimestampTZ: "timestamptz",
	bindings.TypeInterval: "interval",
}

// nameOf uses the type up.
func nameOf(t bindings.LogicalType) string {
	if t.Ptr == nil {
		return ""
	}
	defer bindings.DestroyLogicalType(&t)
	if bindings.GetTypeId(t) != bindings.TypeList {
		return parameterTypes[bindings.GetTypeId(t)]
	} else if element := nameOf(bindings.ListTypeChildType(t)); element != "" {
		return element + "[]"
	}
	return ""
}
