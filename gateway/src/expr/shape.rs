//! What can be told of an expression without running it.

use cel::IdedExpr;
use cel::common::ast::{EntryExpr, Expr as Node, LiteralValue, MapEntryExpr, operators};

use super::Expr;
use crate::json::Json;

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

    /// The same for the variable `key`, with dots between the names.
    pub fn place_of_key(&self) -> Option<String> {
        place_in(self.program.expression(), &["key"]).map(|it| it.join("."))
    }

    /// Whether `value` has every constant that this has, in the same place. Where this has `free` or
    /// the step's `key`, it may have anything. Any other member, such as an amount that is copied
    /// from the order, cannot be compared, and never agrees.
    pub fn agrees_with(&self, value: &Json, free: &Expr) -> bool {
        let free = path_of(free.program.expression());
        agrees(self.program.expression(), value, free.as_deref())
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

fn agrees(node: &IdedExpr, value: &Json, free: Option<&[&str]>) -> bool {
    match &node.expr {
        Node::Literal(constant) => is_constant(constant, value),
        Node::List(list) => {
            let mut pairs = list.elements.iter().zip(value.items());
            list.elements.len() == value.items().len()
                && pairs.all(|(it, item)| agrees(it, item, free))
        }
        Node::Map(_) => entries(node).all(|entry| {
            let member = |name| value.get(name).unwrap_or(&Json::Null);
            literal(&entry.key).is_some_and(|name| agrees(&entry.value, member(name), free))
        }),
        _ => path_of(node).is_some_and(|path| path == ["key"] || Some(&path[..]) == free),
    }
}

/// A form has only text, so `true` and `"true"` are alike, as are `1` and `"1"`.
fn is_constant(constant: &LiteralValue, value: &Json) -> bool {
    let text = match constant {
        LiteralValue::Null => return value.is_null(),
        LiteralValue::Bytes(_) => return false,
        LiteralValue::String(it) => it.inner().to_owned(),
        LiteralValue::Boolean(it) => it.inner().to_string(),
        LiteralValue::Int(it) => it.inner().to_string(),
        LiteralValue::UInt(it) => it.inner().to_string(),
        LiteralValue::Double(it) => it.inner().to_string(),
    };
    match value {
        Json::Bool(flag) => flag.to_string() == text,
        _ => value.as_text() == Some(&text),
    }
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
