package gitwire

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// headSize is that of the length with which a packet of git's own protocol starts, and which counts itself.
const headSize = 4

// ReadPacket reads one packet of git's own protocol, less its line feed. A delimiter has no
// text, and nor has the flush that ends a message. Only between packets is the error io.EOF.
func ReadPacket(r io.Reader) (line string, flush bool, err error) {
	const flushSize, delimiterSize = 0, 1
	var head [headSize]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return "", false, err
	}
	size, err := strconv.ParseUint(string(head[:]), 16, 16)
	if err != nil || delimiterSize < size && size < headSize {
		return "", false, errors.New("that is not git's protocol")
	}
	body := make([]byte, max(size, headSize)-headSize)
	if _, err = io.ReadFull(r, body); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return strings.TrimSuffix(string(body), "\n"), size == flushSize, err
}

// WritePackets writes each line as a packet of git's own protocol, and then a flush.
func WritePackets(w io.Writer, lines []string) error {
	out := bufio.NewWriter(w)
	for _, line := range lines {
		fmt.Fprintf(out, "%04x%s\n", headSize+len(line)+1, line)
	}
	fmt.Fprint(out, "0000")
	return out.Flush()
}
