package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	"admit/client"
)

var admit = client.New("http://127.0.0.1:8080", os.Getenv("ADMIT_API_KEY"))

func ExampleClient_Do() {
	result, err := admit.Do(context.Background(), "orders", client.Join{
		Request: &client.Request{Path: "/orders", Body: json.RawMessage(`{"item": "lamp"}`)},
	})
	if failure, ok := errors.AsType[*client.JobError](err); ok {
		log.Fatalf("the job is %s: %v", failure.Ticket.State, err)
	} else if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, string(result.Bytes()))
}

func ExampleClient_Wait() {
	ctx := context.Background()
	ticket, err := admit.Submit(ctx, "sale", client.Join{Subject: "user-42"})
	if err == nil {
		ticket, err = admit.Wait(ctx, ticket, func(t *client.Ticket) { fmt.Println(t.State, t.Position) })
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("has a pass:", ticket.Pass != "")
}

func ExampleClient_Check() {
	_, err := admit.Check(context.Background(), "login", client.Check{Keys: map[string]string{"user": "ann"}})
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status == http.StatusTooManyRequests {
		fmt.Println("try again in", problem.RetryAfterSeconds, "seconds")
	} else if err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_RequireLimit() {
	byUser := client.Limit{Name: "login", Check: func(r *http.Request) client.Check {
		return client.Check{Keys: map[string]string{"user": r.FormValue("user")}}
	}}
	http.Handle("POST /login", admit.RequireLimit(byUser, shop))
}

func ExampleClient_RequirePass() {
	http.Handle("/checkout", admit.RequirePass("sale", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims, _ := client.PassFrom(r.Context())
		fmt.Fprintln(w, "inside since", claims.Admitted)
	})))
}

func ExampleVerifyCallback() {
	http.HandleFunc("POST /hook", func(w http.ResponseWriter, r *http.Request) {
		event, err := client.VerifyCallback(r, os.Getenv("ADMIT_CALLBACK_SECRET"))
		if err != nil {
			http.Error(w, "the signature is wrong", http.StatusUnauthorized)
			return
		}
		log.Println(event.ID, event.Type, event.Data.Room)
	})
}
