package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// fullText is all the SQL that differs between the databases. Each keeps tokens as it is given them and only says
// which passages hold one, so that both rank alike. A shelf has a table to itself, named by %[1]s.
type fullText struct {
	create []string
	insert string
	lookUp string
	// list gives each passage's tokens back, once expose has run.
	expose, list string
}

func (db *DB) fullText() fullText {
	if !db.Shared() {
		return fullText{
			create: []string{`CREATE VIRTUAL TABLE %[1]s USING fts5(tokens, content='', contentless_delete=1, detail=none, tokenize=ascii)`},
			insert: `INSERT INTO %[1]s (rowid, tokens) VALUES ($1, $2)`,
			lookUp: `SELECT value, (SELECT group_concat(rowid) FROM %[1]s WHERE %[1]s MATCH value) FROM json_each($1)`,
			expose: `CREATE VIRTUAL TABLE IF NOT EXISTS temp.%[1]s_tokens USING fts5vocab(main, %[1]s, instance)`,
			list:   `SELECT doc, group_concat(term, ' ') FROM temp.%[1]s_tokens GROUP BY doc`,
		}
	}
	return fullText{
		create: []string{`CREATE TABLE %[1]s (rowid BIGINT PRIMARY KEY, tokens tsvector NOT NULL)`, `CREATE INDEX ON %[1]s USING gin (tokens) WITH (fastupdate = off)`},
		insert: `INSERT INTO %[1]s VALUES ($1, array_to_tsvector(string_to_array($2, ' ')))`,
		lookUp: `SELECT value, (SELECT string_agg(rowid::text, ',') FROM %[1]s WHERE tokens @@ value::tsquery) FROM json_array_elements_text($1::json)`,
		list:   `SELECT rowid, array_to_string(tsvector_to_array(tokens), ' ') FROM %[1]s ORDER BY rowid`,
	}
}

func (s *Shelf) onIndex(statement string) string { return fmt.Sprintf(statement, "search_"+s.id) }

// Holders returns, for each token, the passages that hold it, in order. A token is lower-case letters and digits.
func (s *Shelf) Holders(ctx context.Context, tokens []string) (map[string][]PassageID, error) {
	list, err := json.Marshal(tokens)
	if err != nil {
		return nil, err
	}
	holders := make(map[string][]PassageID, len(tokens))
	_, err = Collect(each(ctx, s.in, func(rows *sql.Rows) (token string, err error) {
		var ids sql.NullString // One row a token is many times faster than one a passage.
		if err = rows.Scan(&token, &ids); err == nil && ids.Valid {
			holders[token], err = parseIDs(ids.String)
		}
		return token, err
	}, s.onIndex(s.dialect.lookUp), string(list)))
	return holders, err
}

func parseIDs(list string) ([]PassageID, error) {
	ids := make([]PassageID, 0, strings.Count(list, ",")+1)
	for digits := range strings.SplitSeq(list, ",") {
		id, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return nil, err
		}
		ids = append(ids, PassageID(id))
	}
	slices.Sort(ids)
	return ids, nil
}
