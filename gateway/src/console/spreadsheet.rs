//! Downloads, which are written a page at a time however long they are.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use holdback::engine::store::Cursor;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};

use super::frame::Problem;
use super::words;

pub const CSV: &str = "text/csv; charset=utf-8";

/// Some of a file, and where the next part begins.
pub type Part = (Vec<u8>, Option<Cursor>);

/// A cell that a spreadsheet will not run.
pub struct Cell(String);

impl Cell {
    /// A leading apostrophe keeps text from being taken for a formula.
    pub fn text(text: impl AsRef<str>) -> Self {
        let text = text.as_ref().replace(char::is_control, " ");
        match text
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        {
            true => Self(format!("'{text}")),
            false => Self(text),
        }
    }

    pub fn optional(text: Option<impl AsRef<str>>) -> Self {
        text.map_or(Self(String::new()), Self::text)
    }

    pub fn amount(minor_units: impl Into<i128>, currency: &str) -> Self {
        Self(words::decimal(minor_units.into(), currency))
    }

    pub fn time(at: Option<u64>) -> Self {
        Self(at.map(words::timestamp).unwrap_or_default())
    }
}

/// Every cell is quoted, or a spreadsheet that splits on ";" could find a formula inside one.
pub fn rows<const N: usize>(rows: impl IntoIterator<Item = [Cell; N]>) -> Result<Vec<u8>, Problem> {
    let mut writer =
        (csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always)).from_writer(Vec::new());
    for row in rows {
        (writer.write_record(row.map(|cell| cell.0))).map_err(Problem::internal)?;
    }
    writer.into_inner().map_err(Problem::internal)
}

/// The mark makes Excel read the file as UTF-8.
pub fn heading<const N: usize>(columns: [&str; N]) -> Result<Vec<u8>, Problem> {
    Ok(["\u{feff}".into(), rows([columns.map(Cell::text)])?].concat())
}

/// A failure in the first part is an error page. A later one cuts the connection, so that the
/// browser does not keep half a file as a whole one.
pub async fn download<F>(
    (name, media_type): (&str, &'static str),
    heading: Vec<u8>,
    part: impl Fn(Option<Cursor>) -> F + Send + 'static,
) -> Result<Response, Problem>
where
    F: Future<Output = Result<Part, Problem>> + Send + 'static,
{
    let (first, after) = part(None).await?;
    let rest = stream::try_unfold(after, move |after| {
        let next = after.map(|it| part(Some(it)));
        async {
            match next {
                Some(next) => next.await.map(Some).map_err(|problem| problem.message),
                None => Ok(None),
            }
        }
    });
    let body = Body::from_stream(stream::iter([Ok([heading, first].concat())]).chain(rest));
    let disposition = format!("attachment; filename=\"{name}\"");
    Ok((
        [
            (CONTENT_TYPE, media_type),
            (CONTENT_DISPOSITION, &disposition),
        ],
        body,
    )
        .into_response())
}
