use std::path::Path;

use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};

use super::secret;
use super::users::STAFF;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS users (
        -- With AUTOINCREMENT, a deleted user's id is never given to another.
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        company TEXT NOT NULL,
        is_admin INTEGER NOT NULL,
        password_hash TEXT NOT NULL,
        api_key_hash TEXT NOT NULL UNIQUE
    ) STRICT;
    CREATE TABLE IF NOT EXISTS sessions (
        id_hash TEXT PRIMARY KEY,
        user INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
        expires_at INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE IF NOT EXISTS tickets (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        company TEXT NOT NULL,
        author TEXT NOT NULL,
        title TEXT NOT NULL,
        assignee TEXT,
        is_closed INTEGER NOT NULL DEFAULT 0
    ) STRICT;
    CREATE INDEX IF NOT EXISTS tickets_by_company ON tickets (company, id);
    CREATE TABLE IF NOT EXISTS comments (
        id INTEGER PRIMARY KEY,
        ticket INTEGER NOT NULL REFERENCES tickets ON DELETE CASCADE,
        author TEXT NOT NULL,
        text TEXT NOT NULL
    ) STRICT;
    CREATE INDEX IF NOT EXISTS comments_by_ticket ON comments (ticket);
    CREATE TABLE IF NOT EXISTS attachments (
        ticket INTEGER NOT NULL REFERENCES tickets ON DELETE CASCADE,
        name TEXT NOT NULL,
        content BLOB NOT NULL,
        PRIMARY KEY (ticket, name)
    ) STRICT;
";

const TICKETS: &str = "
    INSERT INTO tickets (company, author, title) VALUES
        ('acme', 'agent', 'The printer is jammed'),
        ('acme', 'admin', 'The VPN drops every hour'),
        ('globex', 'outsider', 'The lift is stuck');
";

/// Opens the SQLite file, and creates it if it is missing.
pub async fn open_database(path: &Path) -> sqlx::Result<SqlitePool> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Wal)
        .create_if_missing(true);
    let db = SqlitePool::connect_with(options).await?;
    sqlx::raw_sql(SCHEMA).execute(&db).await?;
    Ok(db)
}

/// A new user's credentials. The database keeps only their hashes.
#[derive(Debug)]
pub struct SampleUser {
    pub name: &'static str,
    pub password: String,
    pub api_key: String,
}

/// Fills an empty database. `admin` and `agent` work at acme, which has tickets 1 and 2, and
/// `outsider` at globex, which has ticket 3. `staff` runs the helpdesk.
pub async fn seed(db: &SqlitePool) -> sqlx::Result<Vec<SampleUser>> {
    let mut tx = db.begin_with("BEGIN IMMEDIATE").await?;
    let any = sqlx::query("SELECT 1 FROM users").fetch_optional(&mut *tx);
    if any.await?.is_some() {
        return Ok(Vec::new());
    }
    let mut users = Vec::new();
    for (name, company) in [
        ("admin", "acme"),
        ("agent", "acme"),
        ("outsider", "globex"),
        ("staff", STAFF),
    ] {
        let (password, api_key) = (secret::new(), secret::new());
        sqlx::query("INSERT INTO users VALUES (NULL, ?, ?, ?, ?, ?)")
            .bind(name)
            .bind(company)
            .bind(name == "admin")
            .bind(secret::hash(&password))
            .bind(secret::hash(&api_key))
            .execute(&mut *tx)
            .await?;
        users.push(SampleUser {
            name,
            password,
            api_key,
        });
    }
    sqlx::query(TICKETS).execute(&mut *tx).await?;
    tx.commit().await?;
    Ok(users)
}
