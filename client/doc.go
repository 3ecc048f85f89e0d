// Package client is admit's Go client, and holds the types that travel on the wire.
package client
