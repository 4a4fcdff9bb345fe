"""Predicts the stars that a user will give a film, from the ratings that came before.

    pip install './python[pyg]'
    python examples/ratings.py 'dbname=mydb'

This is the task of PyG's temporal link prediction example. Each rating is a label at its own time,
and its two ends see their latest earlier ratings, with the stars as edge features. The model is
scored on a later period, beside a baseline that has only the user's and the film's own rows. It then
writes its embeddings back, and finds the best films for a user who is not yet committed.

The database needs CREATE EXTENSION gpugraph. The example makes up its data in a schema of its own,
which it drops at the end.
"""

import sys
from datetime import date
from typing import Any

import psycopg
import torch
from torch_geometric.utils import scatter

import gpugraph

RATES, RATED_BY = ("user", "rates", "film"), ("film", "rev_rates", "user")
FIT_UNTIL, TODAY = date(2024, 10, 1), date(2025, 1, 1)
FANOUTS, HIDDEN, EPOCHS = [20], 32, 4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
OPTIONS: dict[str, Any] = {"temporal_strategy": "last", "device": DEVICE}

# Each user is generous or not and has a favourite genre, and each film is good or not. Only the
# ratings tell of those.
TABLES = f"""
    SELECT setseed(0);
    CREATE TABLE users AS SELECT id, 18 + (50 * random())::int AS age FROM generate_series(1, 300) id;
    CREATE TABLE films AS
        SELECT id, ('{{comedy, drama, horror, western}}'::text[])[1 + id % 4] AS genre
        FROM generate_series(1, 120) id;
    CREATE TABLE ratings AS
        SELECT u.id AS src, f.id AS dst, timestamptz '2024-01-01' + random() * interval '365 days' AS time,
               round(2.2 + sin(u.id) / 2 + sin(3 * f.id) / 2 + 1.8 * (u.id % 4 = f.id % 4)::int + random() - 0.5)
               AS stars
        FROM users u, films f WHERE random() < 0.3;
    ALTER TABLE users ADD PRIMARY KEY (id);
    ALTER TABLE films ADD PRIMARY KEY (id);
    SELECT gpugraph.track('ratings');
    CREATE VIEW labels WITH (security_invoker) AS SELECT src, dst, time, stars AS label FROM ratings;
    CREATE VIEW train WITH (security_invoker) AS
        SELECT * FROM labels WHERE time BETWEEN '2024-05-01' AND '{FIT_UNTIL}';
    CREATE VIEW test WITH (security_invoker) AS SELECT * FROM labels WHERE time > '{FIT_UNTIL}'"""


class RatingConv(torch.nn.Module):
    """The mean of what a node has rated or was rated by, each weighed by its stars."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(2 * HIDDEN + 1, HIDDEN)

    def forward(self, sources: torch.Tensor, targets: torch.Tensor, edges: Any) -> torch.Tensor:
        (src, dst), stars = edges.edge_index, edges.edge_attr - 3
        messages = torch.cat([sources[src], sources[src] * stars, stars], dim=1)
        return targets + self.linear(scatter(messages, dst, dim_size=len(targets), reduce="mean"))


class Model(torch.nn.Module):
    """A rating is 3 and the dot product of two embeddings, so `nearest` finds the best films."""

    def __init__(self, graph: gpugraph.Graph) -> None:
        super().__init__()
        self.user = torch.nn.Linear(1, HIDDEN)
        self.genre = torch.nn.Embedding(graph.categories("film")[0], HIDDEN)
        self.to_users, self.to_films = RatingConv(), RatingConv()

    def forward(self, batch: Any) -> dict[str, torch.Tensor]:
        users, films = self.user(batch["user"].x), self.genre(batch["film"].x_category[:, 0])
        return {
            "user": self.to_users(films, users, batch[RATED_BY]) / HIDDEN,
            "film": self.to_films(users, films, batch[RATES]),
        }

    def squared_errors(self, batch: Any) -> torch.Tensor:
        embeddings, (users, films) = self(batch), batch[RATES].edge_label_index
        stars = 3 + (embeddings["user"][users] * embeddings["film"][films]).sum(dim=1)
        return (stars - batch[RATES].edge_label).square()


def train_and_test(graph: gpugraph.Graph, fanouts: list[int]) -> tuple[Model, float]:
    """Returns the root mean squared error on the ratings after FIT_UNTIL."""
    training, test = (
        gpugraph.LinkNeighborLoader(
            graph,
            fanouts,
            inputs=(RATES, f"ratings_example.{labels}"),
            batch_size=128,
            shuffle=True,
            num_workers=2,
            **OPTIONS,
        )
        for labels in ("train", "test")
    )
    torch.manual_seed(0)
    model = Model(graph).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    with training, test:
        for epoch in range(1, EPOCHS + 1):
            total = 0.0
            for batch in training:
                optimizer.zero_grad()
                loss = model.squared_errors(batch).mean()
                loss.backward()
                optimizer.step()
                total += loss.item()
            print(f"  epoch {epoch} of {EPOCHS}: loss {total / len(training):.3f}", flush=True)
        with torch.no_grad():
            error = torch.cat([model.squared_errors(batch) for batch in test]).mean().sqrt().item()
    print(f"  RMSE after {FIT_UNTIL}: {error:.3f}")
    return model, error


def serve(db: psycopg.Connection[Any], graph: gpugraph.Graph, model: Model) -> dict[str, Any]:
    def write_embeddings(node_type: str, batch: Any) -> None:
        count = batch[node_type].batch_size
        keys, embeddings = batch[node_type].n_id[:count], model(batch)[node_type][:count]
        graph.write(f"{node_type}_embeddings", keys, embeddings, connection=db)

    def best_genres(user: int) -> list[str]:
        query = """SELECT genre FROM gpugraph.nearest('user_embeddings', 'film_embeddings', 10,
                                                      exclude => 'ratings', nodes => ARRAY[%s::bigint])
                   JOIN films ON id = dst ORDER BY weight DESC"""
        genres = [genre for (genre,) in db.execute(query, [user])]
        print(f"the ten best films that user {user} has not rated: {', '.join(genres)}")
        return genres

    for node_type in graph.node_types:
        with gpugraph.NeighborLoader(
            graph, FANOUTS, node_type, TODAY, batch_size=1024, **OPTIONS
        ) as nodes:
            for batch in nodes:
                write_embeddings(node_type, batch)
    top = best_genres(1)

    print("user 999 signs up, and loves westerns")
    with db.transaction():
        db.execute(f"""INSERT INTO users VALUES (999, 30);
                       INSERT INTO ratings SELECT 999, id, '{TODAY}', CASE genre WHEN 'western' THEN 5 ELSE 2 END
                       FROM films WHERE id <= 8""")
        write_embeddings("user", graph.batch(FANOUTS, ("user", [999]), TODAY, db, **OPTIONS))
        return {"top": top, "new_top": best_genres(999)}


def main(conninfo: str = "") -> dict[str, Any]:
    with psycopg.connect(conninfo, autocommit=True) as db:
        db.execute("CREATE SCHEMA ratings_example")
        try:
            db.execute(f"SET search_path = ratings_example; SET timezone = UTC; {TABLES}")
            graph = gpugraph.Graph(
                conninfo,
                edges={RATES: "ratings_example.ratings"},
                features={
                    "user": ("ratings_example.users", {"age": "standardize"}),
                    "film": ("ratings_example.films", {"genre": "category"}),
                },
                edge_features={RATES: ["stars"]},
                reverse=True,
                schema="ratings_example",
            )
            print("the user's and the film's rows alone")
            _, baseline = train_and_test(graph, fanouts=[])
            print("with their last twenty ratings")
            model, error = train_and_test(graph, FANOUTS)
            with torch.no_grad():
                return {"baseline": baseline, "with_graph": error} | serve(db, graph, model)
        finally:
            db.execute("DROP SCHEMA ratings_example CASCADE")


if __name__ == "__main__":
    main(*sys.argv[1:2])
