package chat

// words is all that the example itself says, in one language. A confirmation is not among it: that is porta's.
type words struct {
	Tag, Name, Prompt string

	Title, Account, Greeting, You, Assistant, Message, Send string
	Suggestions                                             []string
	Confirm, Yes, No                                        string
	// Outcomes tell a request's true state, whatever the model would make of it.
	Outcomes                            map[string]string
	TooLong, TooFast, Ended, OutOfOrder string

	// The script's lines.
	Asked, CouldNot, WhichPlan, Monthly, NothingFound string
}

var english = &words{
	Tag: "en", Name: "English",
	Prompt: "You are an internet provider's assistant. Never say that a queued request is done.",

	Title: "Help", Account: "Account", Greeting: "Hello. What can I do for you?",
	You: "You", Assistant: "Assistant", Message: "Your message", Send: "Send",
	Suggestions: []string{"Reboot my router", "Change my plan", "Is there an outage?"},
	Confirm:     "Please confirm", Yes: "Yes", No: "No",
	Outcomes: map[string]string{
		"waiting": "Not answered yet.", "approved": "Approved, and not done yet.", "running": "Under way.", "done": "Done.",
		"denied": "You said no. Nothing was done.", "expired": "Too late: nothing was done. You can ask again.",
		"cancelled": "Something changed meanwhile, so nothing was done. You can ask again.",
		"failed":    "That failed.", "unknown": "We cannot tell whether that worked. Please contact us.",
	},
	TooLong: "That message is too long.", TooFast: "That was too fast. Please wait a moment.",
	Ended: "This conversation has ended. Write to start another.", OutOfOrder: "Something went wrong. Please try again.",

	Asked: "I have asked for that. Nothing happens until it is confirmed.", CouldNot: "I could not do that.",
	WhichPlan: "Which plan would you like?", Monthly: "$%d a month", NothingFound: "I found nothing on that.",
}

var portuguese = &words{
	Tag: "pt-BR", Name: "Português",
	Prompt: "Você é o assistente de um provedor de internet. Nunca diga que um pedido na fila já foi feito.",

	Title: "Ajuda", Account: "Conta", Greeting: "Olá. Como posso ajudar?",
	You: "Você", Assistant: "Assistente", Message: "Sua mensagem", Send: "Enviar",
	Suggestions: []string{"Reiniciar meu roteador", "Mudar meu plano", "Há alguma queda na rede?"},
	Confirm:     "Confirme, por favor", Yes: "Sim", No: "Não",
	Outcomes: map[string]string{
		"waiting": "Ainda sem resposta.", "approved": "Aprovado, mas ainda não feito.", "running": "Em andamento.", "done": "Feito.",
		"denied": "Você disse não. Nada foi feito.", "expired": "O prazo acabou e nada foi feito. Você pode pedir de novo.",
		"cancelled": "Algo mudou nesse meio-tempo e nada foi feito. Você pode pedir de novo.",
		"failed":    "Não deu certo.", "unknown": "Não sabemos se deu certo. Fale conosco, por favor.",
	},
	TooLong: "A mensagem é longa demais.", TooFast: "Foi rápido demais. Aguarde um instante.",
	Ended: "Esta conversa terminou. Escreva para começar outra.", OutOfOrder: "Algo deu errado. Tente de novo.",

	Asked: "Fiz o pedido. Nada acontece até que ele seja confirmado.", CouldNot: "Não consegui fazer isso.",
	WhichPlan: "Qual plano você prefere?", Monthly: "US$ %d ao mês", NothingFound: "Não encontrei nada sobre isso.",
}
