// Package client is admit's Go client, and holds the types that travel on the wire.
//
// [Client.Do] queues a request and waits for its result; [Client.Submit] and [Client.Wait] are its two
// halves, and serve visitors too. [Client.Check] asks a limit. [VerifyCallback] and [Client.VerifyPass]
// check what admit has signed. [Client.RequireLimit] and [Client.RequirePass] are net/http middleware.
package client
