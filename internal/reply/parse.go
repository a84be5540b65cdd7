package reply

import (
	"bytes"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// Each open quote, list or bracket can cost the parser a pass over what follows it.
// These limits keep the whole linear; marks past them are shown as they stand.
const (
	maxNesting = 24   // Quotes, lists and their items.
	maxMarks   = 1000 // Brackets and backticks in one paragraph, and lines in one that defines references.
)

var (
	withTables    = sync.OnceValue(func() parser.Parser { return newParser(extension.NewTableParser()) })
	withoutTables = sync.OnceValue(func() parser.Parser { return newParser() })
)

func parse(source []byte) ast.Node {
	var lines, columns int
	for line := range bytes.Lines(source) {
		lines, columns = lines+1, max(columns, bytes.Count(line, []byte("|")))
	}
	if lines*columns > 2*len(source) { // Every row is filled up to the width of its heading.
		return withoutTables().Parse(source)
	}
	return withTables().Parse(source)
}

// newParser returns a parser of CommonMark less its raw HTML, which so stays text.
func newParser(extensions ...parser.Extension) parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(inOrder[parser.BlockParser](
			parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(), shallow{parser.NewListParser()},
			parser.NewListItemParser(), parser.NewCodeBlockParser(), parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(), shallow{parser.NewBlockquoteParser()}, parser.NewParagraphParser(),
		)...),
		parser.WithInlineParsers(inOrder[parser.InlineParser](
			rationed{parser.NewCodeSpanParser()}, rationed{parser.NewLinkParser()}, rationed{parser.NewAutoLinkParser()},
			parser.NewEmphasisParser(),
		)...),
		parser.WithParagraphTransformers(inOrder[parser.ParagraphTransformer](definitions{})...),
		parser.WithExtensions(append(extensions, extension.NewStrikethroughParser())...),
	)
}

func inOrder[T any](parsers ...T) (ranked []util.PrioritizedValue[T]) {
	for i, p := range parsers {
		ranked = append(ranked, util.Prioritized(p, i))
	}
	return ranked
}

// shallow opens no block deeper than maxNesting.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	if depth > maxNesting {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// rationed reads no more than maxMarks marks of a block.
type rationed struct{ parser.InlineParser }

var marksKey = parser.NewContextKey()

func (r rationed) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	marks, _ := pc.Get(marksKey).(int)
	if marks >= maxMarks {
		return nil
	}
	pc.Set(marksKey, marks+1)
	return r.InlineParser.Parse(parent, block, pc)
}

func (r rationed) CloseBlock(parent ast.Node, block text.Reader, pc parser.Context) {
	pc.Set(marksKey, 0)
	if closer, ok := r.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(parent, block, pc)
	}
}

// definitions looks for those of references only in paragraphs of up to maxMarks lines.
type definitions struct{}

func (definitions) Transform(paragraph *ast.Paragraph, reader text.Reader, pc parser.Context) {
	if len(paragraph.Source()) <= maxMarks {
		parser.LinkReferenceParagraphTransformer.Transform(paragraph, reader, pc)
	}
}
