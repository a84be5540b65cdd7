package ui

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// maxIndexed is how many files a Diff's index lists. The pages reach the rest.
const maxIndexed = 300

// Diff is the part of a unified diff, or of git's raw log with patches, that is on one page. It is for the template "diff".
type Diff struct {
	Blocks []*Block
	// Index has the first files of all pages; Files, Added and Removed count them all.
	Index                 []*Block
	Files, Added, Removed int
}

// Block is a commit, the changes to one file, or lines that belong to neither.
type Block struct {
	Commit, File   string
	Added, Removed int
	// Anchor names it within its page, and Link leads to where it starts.
	Anchor, Link string
	// Continued says that it starts on an earlier page.
	Continued bool
	// Header is a commit's.
	Header, Rows []Row

	listed bool // It is in Blocks.
	// announced says that a "diff" line began it, and named that its "+++" line has passed.
	announced, named bool
}

// Row is a line, or a piece of a long one.
type Row struct {
	Kind     RowKind
	Old, New int // Its numbers, or zero.
	Text     string
}

// RowKind is a Row's class in the stylesheet.
type RowKind string

const (
	rowSame    RowKind = "same"
	rowAdded   RowKind = "added"
	rowRemoved RowKind = "removed"
	rowHunk    RowKind = "hunk"
	rowNote    RowKind = "note"
	rowHeader  RowKind = "header"
	rowMessage RowKind = "message"
	// rowTitle says no more than its block's title does.
	rowTitle RowKind = "title"
)

// Diff places a diff. A line that is not understood is shown as it stands.
func (p *Pager) Diff(r io.Reader) (*Diff, error) {
	d := differ{pager: p, block: &Block{}}
	err := eachPiece(r, d.take)
	return &d.Diff, err
}

type differ struct {
	Diff
	pager *Pager
	block *Block
	last  RowKind
	// old and new are the numbers of the hunk's next lines, and oldLeft and newLeft how many it still has.
	old, new, oldLeft, newLeft int
}

func (d *differ) take(piece []byte, continues bool) {
	piece = bytes.TrimSuffix(piece, []byte("\n"))
	row := Row{Kind: d.last}
	if !continues {
		row, piece = d.read(piece)
	} else if row.Kind == rowTitle {
		row.Kind = rowNote
	}
	d.last = row.Kind
	if !d.pager.Place(len(piece)) {
		d.block.Continued = d.block.Continued || d.pager.last < d.pager.Page
		return
	}
	if !d.block.listed {
		d.block.listed, d.Blocks = true, append(d.Blocks, d.block)
	}
	switch row.Text = string(piece); row.Kind {
	case rowTitle:
	case rowHeader:
		d.block.Header = append(d.block.Header, row)
	default:
		d.block.Rows = append(d.block.Rows, row)
	}
}

// read says what a line is, and which part of it to show.
func (d *differ) read(line []byte) (Row, []byte) {
	has := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
	inCommit := d.block.Commit != ""
	switch {
	case d.last == rowHeader && len(line) > 0: // Its author can make it look like any other line.
		return Row{Kind: rowHeader}, line
	case len(line) == 0 && d.oldLeft <= 0 && d.newLeft <= 0:
		return Row{Kind: rowTitle}, nil
	case inCommit && has("    "):
		return Row{Kind: rowMessage}, line[len("    "):]
	case has("+") && (d.newLeft > 0 || !has("+++ ")):
		d.new, d.newLeft, d.Added, d.block.Added = d.new+1, d.newLeft-1, d.Added+1, d.block.Added+1
		return Row{Kind: rowAdded, New: d.new - 1}, line
	case has("-") && (d.oldLeft > 0 || !has("--- ")):
		d.old, d.oldLeft, d.Removed, d.block.Removed = d.old+1, d.oldLeft-1, d.Removed+1, d.block.Removed+1
		return Row{Kind: rowRemoved, Old: d.old - 1}, line
	case has(" "):
		d.old, d.new, d.oldLeft, d.newLeft = d.old+1, d.new+1, d.oldLeft-1, d.newLeft-1
		return Row{Kind: rowSame, Old: d.old - 1, New: d.new - 1}, line
	case has("@@ -"):
		before, after, _ := strings.Cut(string(line[len("@@ -"):]), " +")
		d.old, d.oldLeft = hunkRange(before)
		d.new, d.newLeft = hunkRange(after)
		return Row{Kind: rowHunk}, line
	case has("commit "):
		d.begin(&Block{Commit: string(line[len("commit "):])})
		return Row{Kind: rowHeader}, line
	case has("diff "):
		d.beginFile(fileName(string(line)))
		d.block.announced = true
		return Row{Kind: rowTitle}, line
	case has("--- ") || has("+++ "):
		return Row{Kind: d.side(strings.TrimSuffix(string(line), "\t"))}, line
	case has("index ") && len(bytes.Trim(line[len("index "):], "0123456789abcdef. ")) == 0:
		return Row{Kind: rowTitle}, line
	default:
		return Row{Kind: rowNote}, line
	}
}

func (d *differ) begin(b *Block) { d.block, d.oldLeft, d.newLeft = b, 0, 0 }

func (d *differ) beginFile(name string) {
	d.Files++
	d.pager.files++
	d.begin(&Block{File: name, Anchor: fmt.Sprint("file-", d.pager.files)})
	if len(d.Index) == maxIndexed {
		return
	}
	d.Index, d.block.Link = append(d.Index, d.block), "#"+d.block.Anchor
	if page := d.pager.next(); page != d.pager.Page {
		d.block.Link = d.pager.Link(page) + d.block.Link
	}
}

// side reads the line that names a file as it was, or as it will be. With no "diff" line before it, the first begins the file.
func (d *differ) side(line string) RowKind {
	const none = "/dev/null"
	mark, name, _ := strings.Cut(line, " ")
	if mark == "---" && (d.block.File == "" || d.block.named) {
		d.beginFile(name)
	}
	b := d.block
	if b.named = mark == "+++"; b.named && b.File == none {
		b.File = name
	}
	if name == none && b.announced || name != none && (name == b.File || sideless(name) == b.File) {
		return rowTitle
	}
	return rowNote
}

// sideless returns a name without the folder that tells the two sides of a diff apart.
func sideless(name string) string {
	if side, rest, _ := strings.Cut(name, "/"); side == "a" || side == "b" || side == "old" || side == "new" {
		return rest
	}
	return name
}

// fileName returns the file that a "diff" line names twice, or else all that it names.
func fileName(line string) string {
	names := strings.TrimPrefix(strings.TrimPrefix(line, "diff "), "--git ")
	before, after := names[:len(names)/2], strings.TrimPrefix(names[len(names)/2:], " ")
	if name := sideless(before); name == sideless(after) {
		return name
	}
	return names
}

// hunkRange reads "12,3" or "12" from the start of text.
func hunkRange(text string) (first, count int) {
	text, _, _ = strings.Cut(text, " ")
	start, length, counted := strings.Cut(text, ",")
	first, _ = strconv.Atoi(start) // Lines go unnumbered if it is not a number.
	if count = 1; counted {
		count, _ = strconv.Atoi(length)
	}
	return first, count
}
