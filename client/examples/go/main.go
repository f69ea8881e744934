// Prints batches, one step a line, and resumes after an outage. It needs only the .proto files.
//
//	buf generate ../../../proto
//	go run . HOST:PORT DATASET BATCH_SIZE COUNT
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	pb "example/gen/varibatch/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

const retryTimeout = time.Minute

// receive makes one call, and moves the request past each batch that it hands to use.
func receive(client pb.VaribatchServiceClient, request *pb.StreamBatchesRequest, use func(*pb.Batch)) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stream, err := client.StreamBatches(ctx, request)
	if err != nil {
		return err
	}
	for *request.Count > 0 {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		if response.Plan != nil {
			request.PlanId = response.Plan.PlanId
		}
		for _, batch := range response.Batches {
			use(batch)
			request.StartStep++
			*request.Count--
		}
	}
	return nil
}

// resume repeats the call while the server is unavailable.
func resume(client pb.VaribatchServiceClient, request *pb.StreamBatchesRequest, use func(*pb.Batch)) error {
	deadline := time.Now().Add(retryTimeout)
	for {
		before := request.StartStep
		err := receive(client, request, use)
		if request.StartStep > before {
			deadline = time.Now().Add(retryTimeout)
		}
		if status.Code(err) != codes.Unavailable || time.Now().After(deadline) {
			return err
		}
		log.Print("resuming at step ", request.StartStep)
		time.Sleep(500 * time.Millisecond)
	}
}

func number(text string) int64 {
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: go run . HOST:PORT DATASET BATCH_SIZE COUNT")
	}
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = time.Second
	connection, err := grpc.NewClient(os.Args[1],
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second}))
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()

	count := number(os.Args[4])
	request := &pb.StreamBatchesRequest{
		Dataset: os.Args[2],
		Spec:    &pb.SamplerSpec{BatchSize: number(os.Args[3])},
		Count:   &count,
	}
	err = resume(pb.NewVaribatchServiceClient(connection), request, func(batch *pb.Batch) {
		fmt.Println(batch.Step, strings.Trim(fmt.Sprint(batch.Indices), "[]"))
	})
	if err != nil {
		log.Fatal(err)
	}
}
