package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/outboxrouter/outbox-router/internal/scan"
)

const (
	// A crashed instance's open transaction keeps its partitions, and consumers, waiting this long.
	transactionTimeout = 10 * time.Second
	abortTimeout       = 2 * time.Second
	rejoinTimeout      = 3 * time.Second
	// A broker answers a commit before it has written the markers, and makes a transaction that begins
	// meanwhile wait 20 ms. The markers take two more writes like the commit's own.
	shortestGap, longestGap = time.Millisecond, 10 * time.Millisecond
	// A round is tried this often before its driver must start afresh.
	mostTransactions = 8
)

// Progress is what a driver commits to its consumer group in a round's transaction. The broker takes
// it only from a present member, which fences an instance that has been replaced.
type Progress struct {
	Group   string
	Member  *kgo.Client
	Offsets []Offset
}

// An Offset is a position to commit.
type Offset struct {
	Topic     string
	Partition int32
	kgo.EpochOffset
	Metadata string
}

// transact sends a round in one transaction. A refusal dooms the transaction, so it is aborted; the
// refusal is settled in trials that are aborted too, and the round is done again with that knowledge.
func (s *sending) transact(ctx context.Context) error {
	for range mostTransactions {
		slots := s.round.slots()
		s.journal = slices.Grow(s.journal, len(slots))
		refused, err := s.wave(ctx, slots)
		if err != nil {
			return err
		}
		if len(refused) == 0 {
			return s.commit(ctx)
		}
		s.producer.abort(ctx)
		s.trial = true
		err = s.settle(ctx, len(slots), refused)
		s.trial = false
		s.rollBack()
		if err != nil {
			return err
		}
	}
	return errors.New("the brokers keep refusing a round's records; their log has the cause")
}

func (s *sending) commit(ctx context.Context) error {
	if err := s.writeTombstones(ctx); err != nil || !s.producer.inTransaction {
		return err
	}
	if s.round.Progress != nil {
		if err := s.producer.commitOffsets(ctx, s.round.Progress()); err != nil {
			return fmt.Errorf("the group does not take this instance's offsets: %w", err)
		}
	}
	s.producer.inTransaction = false
	began := time.Now()
	ending := func(ctx context.Context) error { return s.producer.client.EndTransaction(ctx, kgo.TryCommit) }
	if err := s.producer.watched(ctx, "the end of a transaction", ending); err != nil {
		return fmt.Errorf("it is not known whether a transaction committed: %w", err)
	}
	s.producer.nextAt = time.Now().Add(min(max(2*time.Since(began), shortestGap), longestGap))
	s.round.Committed = true
	// Before transaction.version 2, a late request would act on the next transaction. A new client has a new epoch.
	if s.producer.breaks.Take() {
		s.producer.disconnect()
	}
	return nil
}

// transactionOptions pins the protocol: with transaction.version 2 the broker adds the group to a
// transaction by itself, and before that it must be asked to.
func (p *producer) transactionOptions(ctx context.Context) ([]kgo.Opt, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "outbox-router", "1"
	response, err := request.RequestWith(ctx, p.admin)
	if err != nil {
		return nil, scan.Explain(err)
	}
	p.implicitGroups = slices.ContainsFunc(response.FinalizedFeatures, func(feature kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return feature.Name == "transaction.version" && feature.MaxVersionLevel >= 2
	})
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
	if p.implicitGroups {
		versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 5)
	}
	return []kgo.Opt{kgo.TransactionalID(p.transactionalID), kgo.TransactionTimeout(transactionTimeout), kgo.MaxVersions(versions)}, nil
}

// commitOffsets is by hand because the client commits in a transaction only what it has itself
// polled, all of it, while we poll the next round during this one.
func (p *producer) commitOffsets(ctx context.Context, progress Progress) error {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group = p.transactionalID, progress.Group
	var err error
	if request.ProducerID, request.ProducerEpoch, err = p.client.ProducerID(ctx); err != nil {
		return err
	}
	for _, offset := range progress.Offsets {
		if last := len(request.Topics) - 1; last < 0 || request.Topics[last].Topic != offset.Topic {
			request.Topics = append(request.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: offset.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
			Partition: offset.Partition, Offset: offset.Offset, LeaderEpoch: offset.Epoch, Metadata: &offset.Metadata,
		})
	}
	// A rebalance that takes none of our partitions still changes the generation. One that does take
	// some cannot go on until this round has ended, so the newer generation is as good.
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := p.tryOffsets(ctx, request, progress.Member)
		if err != nil && !kerr.IsRetriable(err) && !errors.Is(err, kerr.IllegalGeneration) && !errors.Is(err, kerr.RebalanceInProgress) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)), backoff.WithMaxElapsedTime(rejoinTimeout))
	return err
}

func (p *producer) tryOffsets(ctx context.Context, request *kmsg.TxnOffsetCommitRequest, member *kgo.Client) error {
	// With no member id the broker would skip its check.
	if request.MemberID, request.Generation = member.GroupMetadata(); request.MemberID == "" || request.Generation < 0 {
		return kerr.UnknownMemberID
	}
	if !p.implicitGroups {
		add := kmsg.NewPtrAddOffsetsToTxnRequest()
		add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Group
		response, err := add.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return err
		}
	}
	response, err := request.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}

// abort ends the open transaction, if any. Should that fail, the next client's start ends it.
func (p *producer) abort(ctx context.Context) {
	if p.inTransaction {
		ctx, cancel := context.WithTimeout(ctx, abortTimeout)
		defer cancel()
		_ = p.client.EndTransaction(ctx, kgo.TryAbort)
		p.metrics.aborts.Inc()
	}
	p.disconnect()
}

// Connect settles any transaction that this relay has left open, and shows whether it may use transactions.
func (r *Relay) Connect(ctx context.Context) error { return r.producer.connect(ctx) }
