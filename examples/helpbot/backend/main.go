// Command backend serves the example's support backend on loopback.
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"porta/examples/helpbot/isp"
)

func main() {
	port := flag.String("port", "9000", "the `PORT` to serve on")
	flag.Parse()
	token := os.Getenv("BILLING_TOKEN")
	if token == "" {
		log.Fatal("set BILLING_TOKEN to any secret, here and for porta serve")
	}
	server := http.Server{Addr: "127.0.0.1:" + *port, Handler: isp.New(token), ReadHeaderTimeout: 10 * time.Second}
	log.Printf("serving http://%s", server.Addr)
	log.Fatal(server.ListenAndServe())
}
