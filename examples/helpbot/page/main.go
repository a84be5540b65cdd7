// Command page serves the example's chat page on loopback.
package main

import (
	"cmp"
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"porta/examples/helpbot/chat"
)

func main() {
	port := flag.String("port", "8080", "the `PORT` to serve on")
	account := flag.String("account", "A-1", "whose chat it is; in a product, your own sign-in says")
	flag.Parse()
	porta := chat.Porta{URL: cmp.Or(os.Getenv("PORTA_URL"), "http://127.0.0.1:8420"), AppToken: os.Getenv("PORTA_APP_TOKEN")}
	if porta.AppToken == "" {
		log.Fatal("set PORTA_APP_TOKEN to the output of: porta token create --role app helpbot")
	}
	model := chat.Model(chat.Script)
	if key := os.Getenv("OPENAI_API_KEY"); key != "" {
		model = chat.Completions(cmp.Or(os.Getenv("OPENAI_BASE_URL"), "https://api.openai.com/v1"), key, os.Getenv("MODEL"))
	} else {
		log.Print("OPENAI_API_KEY is not set, so a script stands in for the model")
	}
	server := http.Server{Addr: "127.0.0.1:" + *port, Handler: chat.New(porta, model, *account), ReadHeaderTimeout: 10 * time.Second}
	log.Printf("serving http://%s", server.Addr)
	log.Fatal(server.ListenAndServe())
}
