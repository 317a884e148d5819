package pgwire

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/pgwire/catalog"
	"freshet/internal/query"
)

// What a session may keep. Drivers' caches hold some hundreds of statements.
const mostStatements, mostPortals, mostKeptBytes = 4096, 64, 64 << 20

func (s *session) simpleQuery(ctx context.Context, sql string) error {
	delete(s.statements, "")
	s.closePortal("")
	texts, err := split(sql)
	if err != nil {
		return err
	}
	for _, text := range texts {
		prepared, err := s.prepare(ctx, text, nil)
		if err != nil {
			return err
		} else if len(prepared.parameters) > 0 {
			return fail("42P02", "the query has parameters, and no values for them")
		}
		if err := s.answer(ctx, &portal{statement: prepared}); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) answer(ctx context.Context, p *portal) error {
	defer p.close()
	if err := s.start(ctx, p); err != nil {
		return err
	}
	if p.columns != nil {
		s.describeRows(p.statement, nil)
	}
	return s.deliver(ctx, p, 0)
}

func (s *session) parse(ctx context.Context, message *pgproto3.Parse) error {
	if delete(s.statements, ""); s.statements[message.Name] != nil {
		return fail("42P05", "prepared statement %q already exists", message.Name)
	}
	size := len(message.Name) + len(message.Query)
	if err := s.makeRoom(len(s.statements) < mostStatements, size); err != nil {
		return err
	}
	texts, err := split(message.Query)
	if err != nil {
		return err
	} else if len(texts) > 1 {
		return fail("42601", "cannot insert multiple commands into a prepared statement")
	}
	prepared, err := s.prepare(ctx, texts[0], message.ParameterOIDs)
	if err != nil {
		return err
	}
	prepared.size = size + 64*(len(prepared.parameters)+len(prepared.columns))
	s.statements[message.Name] = prepared
	s.send(&pgproto3.ParseComplete{})
	return nil
}

// makeRoom refuses one more statement or portal, unless it fits.
func (s *session) makeRoom(fewEnough bool, size int) error {
	for _, kept := range s.statements {
		size += kept.size
	}
	for _, kept := range s.portals {
		size += kept.size + kept.valuesSize
	}
	if !fewEnough || size > mostKeptBytes {
		return fail("54000", "a connection keeps up to %d prepared statements and %d cursors, of %d MiB together; close some",
			mostStatements, mostPortals, mostKeptBytes>>20)
	}
	return nil
}

func (s *session) bind(message *pgproto3.Bind) error {
	prepared, err := s.statement(message.PreparedStatement)
	if err != nil {
		return err
	}
	s.closePortal("")
	p := &portal{statement: prepared, formats: slices.Clone(message.ResultFormatCodes), valuesSize: len(message.DestinationPortal)}
	if len(message.Parameters) != len(prepared.parameters) {
		return fail("08P01", "the statement has %d parameters, and %d values came", len(prepared.parameters), len(message.Parameters))
	} else if !formats(message.ParameterFormatCodes).fit(len(prepared.parameters)) || prepared.columns != nil && !p.formats.fit(len(prepared.columns)) {
		return fail("08P01", "the format codes do not match the statement")
	}
	for i, oid := range prepared.parameters {
		var value query.Parameter
		if value, err = s.decode(oid, formats(message.ParameterFormatCodes).of(i), message.Parameters[i]); err != nil {
			return fail("22P02", "parameter $%d: %s", i+1, err)
		}
		p.values, p.valuesSize = append(p.values, value), p.valuesSize+len(message.Parameters[i])
	}
	if err := s.open(message.DestinationPortal, p); err != nil {
		return err
	}
	s.send(&pgproto3.BindComplete{})
	return nil
}

func (s *session) statement(name string) (*statement, error) {
	if found := s.statements[name]; found != nil {
		return found, nil
	}
	return nil, fail("26000", "prepared statement %q does not exist", name)
}

func (s *session) describe(message *pgproto3.Describe) error {
	if message.ObjectType == 'P' {
		p, err := s.portal(message.Name)
		if err == nil {
			s.describeRows(p.statement, p.formats)
		}
		return err
	}
	prepared, err := s.statement(message.Name)
	if err == nil {
		s.send(&pgproto3.ParameterDescription{ParameterOIDs: prepared.parameters})
		s.describeRows(prepared, nil)
	}
	return err
}

func (s *session) describeRows(prepared *statement, wanted formats) {
	if prepared.columns == nil {
		s.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(prepared.columns))
	for i, column := range prepared.columns {
		t, modifier := catalog.TypeOf(column)
		if len(prepared.parameters) > 0 { // the digits can depend on their values
			modifier = -1
		}
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(column.Name), DataTypeOID: t.OID, DataTypeSize: t.Length, TypeModifier: modifier, Format: wanted.of(i),
		}
	}
	s.send(&pgproto3.RowDescription{Fields: fields})
}

func (s *session) execute(ctx context.Context, message *pgproto3.Execute) error {
	p, err := s.portal(message.Portal)
	if err != nil {
		return err
	} else if p.isCursor {
		return fail("0A000", "cursor %q is read with FETCH", message.Portal)
	}
	if err := s.start(ctx, p); err != nil {
		return err
	}
	return s.deliver(ctx, p, int64(message.MaxRows))
}

func (s *session) close(message *pgproto3.Close) {
	if message.ObjectType == 'P' {
		s.closePortal(message.Name)
	} else {
		delete(s.statements, message.Name)
	}
	s.send(&pgproto3.CloseComplete{})
}

// formats says for each value whether it is text or binary. One code stands for all, and none for text.
type formats []int16

func (f formats) of(i int) int16 {
	if len(f) == 0 {
		return pgtype.TextFormatCode
	}
	return f[min(i, len(f)-1)]
}

func (f formats) fit(values int) bool {
	return (len(f) <= 1 || len(f) == values) && !slices.ContainsFunc(f, func(code int16) bool { return code&^1 != 0 })
}
