"""Programs of two ranks on gloo: python -m harness.ranks <program> <conninfo> <folder>.

They run in a process of their own, which has no threads and no CUDA context to spoil a fork. Each
rank appends what it trains on to <folder>/<run>.<rank>, a line of JSON for each batch.
"""

import copy
import json
import sys
from pathlib import Path

import torch
import torch.distributed as distributed
from torch.utils.data import DistributedSampler

import gpugraph

RANKS, INPUTS, EPOCHS = 2, 23, 3
# The checkpoint in mid-epoch comes after this many batches, of three an epoch for each rank.
STEPS = 4


def make_loader(conninfo, **options):
    """Input i is the node 100 + i, whose label is i and whose feature is its key."""
    graph, keys = gpugraph.Graph(conninfo, "g", "f"), torch.arange(INPUTS) + 100
    options |= {"batch_size": 4, "num_workers": 2, "seed": 0, "dtype": torch.float16}
    return gpugraph.NeighborLoader(graph, [2], keys, input_label=keys - 100, **options)


def record(folder, run, epoch, batch):
    inputs, keys = batch.input_id.tolist(), batch.n_id.tolist()
    assert batch.y.tolist() == inputs == [key - 100 for key in keys[: batch.batch_size]]
    assert (batch.x.dtype, batch.x.flatten().tolist()) == (torch.float16, keys)
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    with open(folder / f"{run}.{rank}", "a") as file:
        print(json.dumps([epoch, inputs, keys]), file=file)


class Share(DistributedSampler):
    """Learns its rank only when it is used, so that a loader can be made before the ranks are."""

    def __iter__(self):
        self.rank = distributed.get_rank() if distributed.is_initialized() else 0
        return super().__iter__()


def train(rank, model, loader, folder, run):
    checkpoint, steps = folder / "checkpoint", 0
    if run == "from_step":
        loader.load_state_dict(torch.load(checkpoint))
    else:
        loader.epoch = 2 if run == "from_epoch" else 0
    for epoch in range(loader.epoch, EPOCHS):
        loader.sampler.set_epoch(epoch)
        for batch in loader:
            model(batch.x.float()).sum().backward()  # It would wait for ever on unequal shares.
            record(folder, run, epoch, batch)
            steps += 1
            if (run, rank, steps) == ("whole", 0, STEPS):
                torch.save(loader.state_dict(), checkpoint)


def run_rank(rank, loader, folder):
    """The runs that resume each start from a copy of the loader as it arrived."""
    store = f"file://{folder}/store"
    distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=RANKS)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    loaders = loader, copy.deepcopy(loader), copy.deepcopy(loader)
    for run, own in zip(("whole", "from_epoch", "from_step"), loaders):
        train(rank, model, own, folder, run)
        distributed.barrier()
    distributed.destroy_process_group()


def by_start_method(method, conninfo, folder):
    """The parent's loader has open connections, and an epoch under way, when the ranks start."""
    loader = make_loader(conninfo, sampler=Share(range(INPUTS), RANKS, 0))
    under_way = iter(loader)
    record(folder, "parent", 0, next(under_way))
    list(loader)
    torch.multiprocessing.start_processes(run_rank, (loader, folder), RANKS, start_method=method)
    for batch in under_way:
        record(folder, "parent", 0, batch)


def under_lightning(conninfo, folder, ranks, in_hook):
    """Lightning rebuilds a loader from its attributes, or if a hook made it, from its arguments."""
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self, run):
            super().__init__()
            self.run, self.layer = run, torch.nn.Linear(1, 1)

        def train_dataloader(self):
            return make_loader(conninfo, shuffle=True)

        def training_step(self, batch):
            record(folder, self.run, self.current_epoch, batch)
            return self.layer(batch.x.float()).sum()

        def predict_step(self, batch):
            record(folder, self.run, 0, batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0)

    def trainer(*callbacks):
        return lightning.Trainer(
            accelerator="cpu",
            devices=ranks,
            strategy="ddp_fork" if ranks > 1 else "auto",
            max_epochs=EPOCHS,
            callbacks=list(callbacks),
            default_root_dir=folder,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )

    def fit(run, *callbacks, checkpoint=None):
        loader = None if in_hook else make_loader(conninfo, shuffle=True)
        trainer(*callbacks).fit(Model(run), loader, ckpt_path=checkpoint)

    saving = lightning.pytorch.callbacks.ModelCheckpoint
    every_epoch = saving(folder, "{epoch}", save_top_k=-1)
    fit("whole", every_epoch, saving(folder, "{step}", save_top_k=-1, every_n_train_steps=STEPS))
    make_loader(conninfo)  # Until now, a hook was the first to import the loaders' classes.
    fit("from_epoch", checkpoint=folder / "epoch=1.ckpt")
    fit("from_step", checkpoint=folder / f"step={STEPS}.ckpt")
    trainer().predict(Model("predict"), make_loader(conninfo), return_predictions=False)


def main(program, conninfo, folder):
    if program in ("fork", "spawn"):
        by_start_method(program, conninfo, Path(folder))
    else:
        ranks = 1 if program == "lightning alone" else RANKS
        under_lightning(conninfo, Path(folder), ranks, in_hook=program == "lightning hook")


if __name__ == "__main__":
    main(*sys.argv[1:])
