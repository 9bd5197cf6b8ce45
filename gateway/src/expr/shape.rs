//! What can be told of an expression without running it.

use cel::IdedExpr;
use cel::common::ast::{EntryExpr, Expr as Node, LiteralValue, MapEntryExpr, operators};

use super::Expr;

impl Expr {
    /// The names of the members that it looks for, in any value.
    pub fn member_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        collect_names(self.program.expression(), &mut names);
        names
    }

    /// Whether both are the same member of the same variable, as `order.id` and `order['id']` are.
    pub fn is_same_member(&self, other: &Expr) -> bool {
        let path = path_of(self.program.expression());
        path.is_some() && path == path_of(other.program.expression())
    }

    /// If this is a map that is written out, the names that lead to where it has `member`.
    pub fn place_of(&self, member: &Expr) -> Option<Vec<String>> {
        let wanted = path_of(member.program.expression())?;
        place_in(self.program.expression(), &wanted)
    }
}

fn collect_names(node: &IdedExpr, names: &mut Vec<String>) {
    let children: Vec<&IdedExpr> = match &node.expr {
        Node::Select(select) => {
            names.push(select.field.clone());
            vec![&select.operand]
        }
        Node::Call(call) => {
            let name = match (call.func_name.as_str(), call.args.as_slice()) {
                (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [_, name])
                | (operators::IN, [name, _]) => literal(name),
                _ => None,
            };
            names.extend(name.map(String::from));
            let target = call.target.as_deref();
            target.into_iter().chain(&call.args).collect()
        }
        Node::Comprehension(it) => vec![&it.iter_range, &it.loop_step],
        Node::List(list) => list.elements.iter().collect(),
        _ => entries(node).map(|entry| &entry.value).collect(),
    };
    for child in children {
        collect_names(child, names);
    }
}

fn place_in(node: &IdedExpr, wanted: &[&str]) -> Option<Vec<String>> {
    if path_of(node).is_some_and(|path| path == wanted) {
        return Some(Vec::new());
    }
    entries(node).find_map(|entry| {
        let mut place = place_in(&entry.value, wanted)?;
        place.insert(0, literal(&entry.key)?.to_owned());
        Some(place)
    })
}

fn path_of(node: &IdedExpr) -> Option<Vec<&str>> {
    let (parent, name) = match &node.expr {
        Node::Ident(name) => return Some(vec![name]),
        Node::Select(select) if !select.test => (&*select.operand, select.field.as_str()),
        Node::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
            (operators::INDEX, [parent, name]) => (parent, literal(name)?),
            _ => return None,
        },
        _ => return None,
    };
    let mut path = path_of(parent)?;
    path.push(name);
    Some(path)
}

fn entries(node: &IdedExpr) -> impl Iterator<Item = &MapEntryExpr> {
    let entries = match &node.expr {
        Node::Map(map) => map.entries.as_slice(),
        _ => &[],
    };
    entries.iter().filter_map(|entry| match &entry.expr {
        EntryExpr::MapEntry(entry) => Some(entry),
        EntryExpr::StructField(_) => None,
    })
}

fn literal(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Node::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
